"""Takes a call through `triton.autotune` and `triton.heuristics`, as a launch would, but runs no kernel."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._call import Call, ExportError, is_number
from .conditions import Condition
from .layout import leaves_of, map_leaves
from .regions import region_of
from .tensors import for_decorators

_GIVE_A_CONFIG = "give one configuration's values in the Call"


@dataclass(frozen=True)
class Launch:
    """A call's arguments, with what the decorators that it has passed have added to them."""

    positional: dict[str, Any]
    keywords: dict[str, Any]
    added: dict[str, Any]
    # The decorators add the same parameters' values to any launch that meets these conditions.
    conditions: tuple[Condition, ...] = ()
    # They also add the same options, which matter only for speed, if it meets these too.
    preferences: tuple[Condition, ...] = ()
    # The parameters that a heuristic has set, and whose values follow from the conditions alone.
    implied: frozenset[str] = frozenset()
    # Each autotuner's configuration, and whether all of them are the ones that Triton would take.
    configs: tuple[Any, ...] = ()
    is_tuned: bool = True
    warnings: tuple[str, ...] = ()

    @property
    def arguments(self) -> dict[str, Any]:
        return self.positional | self.keywords | self.added

    def warned(self, warning: str) -> "Launch":
        return replace(self, warnings=(*self.warnings, warning))


def _pruned(tuner: Any, launch: Launch, arguments: Mapping[str, Any], *, by_speed: bool) -> list[Any]:
    """Runs the autotuner's pruning on copies, since a pruner may change the configurations."""
    own = copy.copy(tuner)
    own.configs = [copy.copy(config) for config in tuner.configs]
    for config in own.configs:
        config.kwargs = dict(config.kwargs)
    own.nargs = {name: arguments[name] for name in launch.positional}
    own.perf_model = tuner.perf_model if by_speed else None
    return list(own.prune_configs({name: arguments[name] for name in launch.keywords | launch.added}))


def _run(what: str, cure: str, function: Callable[[], Any]) -> Any:
    try:
        return function()
    except Exception as problem:
        raise ExportError(f"{what} raised {type(problem).__name__}: {problem}; {cure}") from problem


class Decorators:
    """The decorators of one kernel, from the outermost in.

    A decorator leaves alone a call that gives a value which it would set.
    """

    def __init__(self, kernel: Any) -> None:
        from triton.runtime import Autotuner, Heuristics, JITFunction

        self._layers = []
        self.function = kernel
        while not isinstance(self.function, JITFunction):
            if not hasattr(self.function, "fn"):
                raise ExportError(f"{kernel!r} is not a function under @triton.jit")
            if isinstance(self.function, Autotuner | Heuristics):
                self._layers.append(self.function)
            self.function = self.function.fn
        if self.function.is_gluon():
            raise ExportError(
                "a Gluon kernel cannot be exported; compile it yourself, and give its cubin to `gantry pack`"
            )
        self._run_time = {param.name for param in self.function.params if not param.is_constexpr}
        self._defaults = {param.name: param.default for param in self.function.params if param.has_default}
        # A launch through Gantry passes these too, so a heuristic must see them.
        self._run_time_defaults = {name: v for name, v in self._defaults.items() if name in self._run_time}

    def launches(self, call: Call) -> Iterator[Launch]:
        """Gives a launch for each configuration that pruning leaves. One that Triton has chosen is first."""
        named = {name: value for name, value in call.kwargs.items() if name in self.function.arg_names}
        signature: inspect.Signature = self.function.signature
        try:
            signature.bind_partial(*call.args, **named)
        except TypeError as problem:
            raise ExportError(str(problem)) from None
        positional = signature.bind_partial(*call.args).arguments
        start = self._start(positional, call.kwargs, lambda _, value: for_decorators(value))
        return self._through(self._layers, start, None)

    def varied(self, launch: Launch, leaf: str, value: Any) -> Launch | None:
        """Gives the launch with one leaf changed and the same configurations, or None if there is none."""
        defaults = {
            name: each for name, each in self._run_time_defaults.items() if name not in launch.arguments
        }
        start = self._start(
            launch.positional, launch.keywords | defaults, lambda name, old: value if name == leaf else old
        )
        try:
            return next(self._through(self._layers, start, launch.configs), None)
        except ExportError:
            return None  # The decorators fail for that value, and so would the launcher.

    def arguments(self, launch: Launch) -> dict[str, Any]:
        """Gives the value of each of the kernel's parameters."""
        arguments = self._defaults | launch.arguments
        for name, param in self.function.signature.parameters.items():
            if param.kind is param.VAR_POSITIONAL:
                arguments.setdefault(name, ())
            if name in arguments:
                continue
            tuned = any(name in c.kwargs for layer in self._layers for c in getattr(layer, "configs", ()))
            cure = "; give all of the values that triton.autotune sets, or none of them" if tuned else ""
            raise ExportError(f"missing a required argument: '{name}'{cure}")
        return {name: arguments[name] for name in self.function.arg_names}

    def _start(
        self, positional: Mapping[str, Any], keywords: Mapping[str, Any], change: Callable[[str, Any], Any]
    ) -> Launch:
        def changed(arguments: Mapping[str, Any]) -> dict[str, Any]:
            return {
                name: map_leaves(name, value, change) if name in self._run_time else for_decorators(value)
                for name, value in arguments.items()
            }

        start = Launch(changed(positional), changed(keywords), {})
        if self.function.pre_run_hooks:
            return start.warned(
                "Gantry does not run the kernel's pre-run hooks; do their work before each launch"
            )
        return start

    def _through(
        self, layers: Sequence[Any], launch: Launch, configs: Sequence[Any] | None
    ) -> Iterator[Launch]:
        """With `configs`, the autotuners take those, unless they would prune them."""
        from triton.runtime import Heuristics

        if not layers:
            yield launch
            return
        layer, given = layers[0], launch.positional | launch.keywords
        if isinstance(layer, Heuristics):
            for name, heuristic in layer.values.items():
                if name not in given:
                    launch = self._apply_heuristic(launch, name, heuristic)
            passed: Iterator[Launch] = iter([launch])
        elif any(given.keys() & config.all_kwargs().keys() for config in layer.configs):
            passed = iter([launch])
        elif configs is None:
            passed = self._tune(layer, launch)
        else:
            passed = self._apply_config(layer, launch, configs[len(launch.configs)])
        for each in passed:
            yield from self._through(layers[1:], each, configs)

    def _add(self, launch: Launch, values: Mapping[str, Any]) -> Launch:
        """A launch must pass the decorator's own value for a parameter that is no constant."""
        fixed = [
            Condition(leaf, "==", value)
            for name in values
            if name in self._run_time
            for leaf, value, _ in leaves_of(name, values[name])
            if is_number(value)
        ]
        return replace(launch, added=launch.added | dict(values), conditions=(*launch.conditions, *fixed))

    def _apply_heuristic(self, launch: Launch, name: str, heuristic: Callable[[Any], Any]) -> Launch:
        what, cure = f"the heuristic for '{name}'", f"give '{name}' in the Call"
        arguments = self._run_time_defaults | launch.arguments
        result = _run(what, cure, lambda: heuristic(dict(arguments)))
        region = region_of(heuristic, arguments, self._run_time, result)
        value = for_decorators(result)
        if name not in self.function.arg_names:
            launch = replace(launch, preferences=(*launch.preferences, *region.conditions))
            return self._add(launch, {name: value})

        launch = replace(launch, conditions=(*launch.conditions, *region.conditions))
        if not region.unchecked:
            return self._add(replace(launch, implied=launch.implied | {name}), {name: value})
        unchecked = (
            f"{what} reads {', '.join(sorted(region.unchecked))}, which Gantry does not see in a launch"
        )
        if name not in self._run_time and not is_number(value):
            raise ExportError(f"{unchecked}, and its value is no number that a launch could pass; {cure}")
        launch = launch.warned(
            f"{unchecked}; each launch must pass the '{name}' that the heuristic would give"
        )
        return self._add(launch, {name: value})

    def _tune(self, tuner: Any, launch: Launch) -> Iterator[Launch]:
        if tuner.reset_to_zero:
            launch = launch.warned(
                f"Triton zeroes {', '.join(tuner.reset_to_zero)} only when it tunes, and Gantry never does; "
                "fill with zeros before each launch that needs them"
            )
        if len(tuner.configs) == 1:
            yield from self._apply_config(tuner, launch, tuner.configs[0])
            return

        arguments = {name: value for name, value in launch.arguments.items() if name in tuner.arg_names}
        keys = {name: arguments[name] for name in tuner.keys if name in arguments}
        types = [str(value.dtype) for value in arguments.values() if hasattr(value, "dtype")]
        if (winner := tuner.cache.get((*keys.values(), *types))) is not None:
            same_key = [
                Condition(n, "==", v) for n, v in keys.items() if n in self._run_time and is_number(v)
            ]
            yield from self._apply_config(
                tuner, replace(launch, preferences=(*launch.preferences, *same_key)), winner
            )

        launch = replace(launch, is_tuned=False)
        prune = functools.partial(_pruned, tuner, launch, launch.arguments)
        configs = _run("early_config_prune", _GIVE_A_CONFIG, lambda: prune(by_speed=False))
        if tuner.perf_model:
            try:
                configs = prune(by_speed=True)
            except Exception as problem:  # Most models ask for a GPU, and none decides what is correct.
                launch = launch.warned(f"perf_model raised {problem!r}, so it has pruned no configuration")
        for config in configs:
            yield from self._apply_config(tuner, launch, config)

    def _apply_config(self, tuner: Any, launch: Launch, config: Any) -> Iterator[Launch]:
        """Gives nothing if the configuration is pruned, which may be because its results would be wrong."""

        def survives(arguments: Mapping[str, Any]) -> bool:
            left = _pruned(tuner, launch, arguments, by_speed=False)
            return config.all_kwargs() in [each.all_kwargs() for each in left]

        if tuner.early_config_prune and len(tuner.configs) > 1:
            if not _run("early_config_prune", _GIVE_A_CONFIG, lambda: survives(launch.arguments)):
                return
            region = region_of(survives, launch.arguments, self._run_time, True)
            on_numbers = [each for each in region.conditions if each.number is not None]
            launch = replace(launch, conditions=(*launch.conditions, *on_numbers))
            if region.unchecked:
                launch = launch.warned(
                    f"early_config_prune reads {', '.join(sorted(region.unchecked))}, which Gantry does not "
                    "see in a launch; each launch must pass a configuration that the pruner would keep"
                )
        values = {name: for_decorators(value) for name, value in config.all_kwargs().items()}
        yield self._add(replace(launch, configs=(*launch.configs, config)), values)
