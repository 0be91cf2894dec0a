"""Triton kernels as a model's author would write them."""

import triton
import triton.language as tl

# Triton 3.4 has the gdc functions, but they raise a TypeError.
GDC_COMPILES = tl.constexpr(not triton.__version__.startswith("3.4."))


@triton.autotune([triton.Config({"TM": 64, "TN": 64, "TK": 32})], key=["m", "n", "k"])
@triton.jit
def matmul(
    a, b, c, m, n, k, a_row, a_column, b_row, b_column, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr
):
    rows = (tl.program_id(0) * TM + tl.arange(0, TM))[:, None]
    columns = (tl.program_id(1) * TN + tl.arange(0, TN))[None, :]
    total = tl.zeros((TM, TN), tl.float32)
    for first in range(0, k, TK):
        inner = first + tl.arange(0, TK)
        left = tl.load(a + rows * a_row + inner[None, :] * a_column, (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(
            b + inner[:, None] * b_row + columns * b_column, (inner[:, None] < k) & (columns < n), 0.0
        )
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def layer_norm(x, gain, bias, y, count, epsilon, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    inside = columns < count
    places = tl.program_id(0) * count + columns
    values = tl.load(x + places, inside, 0.0)
    centred = tl.where(inside, values - tl.sum(values) / count, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / count + epsilon)
    tl.store(y + places, scaled * tl.load(gain + columns, inside) + tl.load(bias + columns, inside), inside)


@triton.jit
def attention(q, k, v, out, tokens, scale, DEPTH: tl.constexpr, TILE: tl.constexpr):
    """Causal. Each array is heads x tokens x DEPTH."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    head = tl.program_id(1) * tokens * DEPTH + tl.arange(0, DEPTH)[None, :]
    queries = tl.load(q + head + rows[:, None] * DEPTH, rows[:, None] < tokens, 0.0)
    peak = tl.full((TILE,), -1e30, tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, DEPTH), tl.float32)
    for tile in range(tl.program_id(0) + 1):
        others = tile * TILE + tl.arange(0, TILE)
        keys = tl.load(k + head + others[:, None] * DEPTH, others[:, None] < tokens, 0.0)
        values = tl.load(v + head + others[:, None] * DEPTH, others[:, None] < tokens, 0.0)
        scores = tl.where(rows[:, None] >= others[None, :], tl.dot(queries, tl.trans(keys)) * scale, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        mass = mass * fade + tl.sum(weights, 1)
        total = tl.dot(weights.to(values.dtype), values, total * fade[:, None])
        peak = higher
    tl.store(out + head + rows[:, None] * DEPTH, total / mass[:, None], rows[:, None] < tokens)


@triton.jit
def add_after_wait(x, amount):
    if GDC_COMPILES:
        tl.extra.cuda.gdc_launch_dependents()
        tl.extra.cuda.gdc_wait()
    else:
        tl.inline_asm_elementwise("griddepcontrol.wait; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1)
    places = x + tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(places, tl.load(places) + amount)


@triton.jit
def add_by_descriptor(x, rows):
    """A descriptor that is made on the device lives in Triton's scratch memory."""
    tiles = tl.make_tensor_descriptor(x, [rows, 32], [32, 1], [16, 32])
    tiles.store([tl.program_id(0) * 16, 0], tiles.load([tl.program_id(0) * 16, 0]) + 1)


@triton.jit
def add_by_strided_descriptor(x, step):
    """Triton takes a descriptor only if it knows that the last stride is 1."""
    tiles = tl.make_tensor_descriptor(x, [32, 32], [32, step], [16, 32])
    tiles.store([0, 0], tiles.load([0, 0]) + 1)


@triton.jit(do_not_specialize=["loose"])
def every_kind(x, unused, flag, small: tl.int16, wide, loose, half: tl.float16, MODE: tl.constexpr = "add"):
    if MODE == "add":
        tl.store(x, tl.where(flag, small + wide + loose + half, 0))


@triton.jit
def integer_facts(out, n):
    """Each result depends on the type that the launcher gives `n`."""
    tl.store(out, n + n)
    tl.store(out + 1, (n - 2) // 2)
    tl.store(out + 2, tl.full((), 127, tl.int8) + n)


@triton.jit(do_not_specialize=["n"])
def unspecialized_integer_facts(out, n):
    integer_facts(out, n)


@triton.jit
def annotated_integer_facts(out, n: tl.int64):
    integer_facts(out, n)


@triton.jit
def halve_difference(out, m, n, other):
    """Python does the division only if both `m` and `n` are 1. `other` computes the same either way."""
    tl.store(out, (m - 2 * n) // 2 + tl.load(out + other - 1))


@triton.jit
def store_bits(out, value):
    tl.store(out, value.to(tl.float64).to(tl.int64, bitcast=True))


@triton.jit
def float_bits(out, plain, half: tl.float16, brain: tl.bfloat16, double: tl.float64, flag):
    store_bits(out, plain)
    store_bits(out + 1, half)
    store_bits(out + 2, brain)
    store_bits(out + 3, double)
    tl.store(out + 4, flag)


@triton.jit
def constant_as_double(out, C: tl.constexpr):
    store_bits(out, tl.full((), C, tl.float64))


@triton.jit
def constant_as_integer(out, C: tl.constexpr):
    tl.store(out, C)


@triton.jit
def add_constant(out, C: tl.constexpr):
    """A float constant counts as an f32 here, and an integer one as an integer."""
    store_bits(out, tl.program_id(0) + C)


@triton.jit
def is_given(out, extra: tl.pointer_type(tl.float32), num_warps: tl.constexpr):
    tl.store(out, num_warps if extra is not None else 0)


@triton.jit(do_not_specialize=["sides"])
def area(out, sides):
    """Triton specializes a tuple's elements all the same. The second result differs for a constant 1."""
    tl.store(out, sides[0] * sides[1])
    tl.store(out + 1, (sides[0] - 2) // 2)


@triton.jit
def clashing_names(out, sides, sides_0):
    tl.store(out, sides[0] + sides_0)


@triton.jit
def gather(out, source):
    if source.extra is None:
        tl.store(out, tl.load(source.array + source.steps[0] * source.steps[1]))


@triton.jit
def add_optional(out, first, second):
    total = 1.0
    if first is not None:
        total += 10 + tl.load(first)
    if second is not None:
        total += 100 + tl.load(second)
    tl.store(out, total)


@triton.jit
def report(out, n, extra, BLOCK: tl.constexpr, FLAG: tl.constexpr):
    """The tests put decorators on this kernel, whose code shows what they chose."""
    tl.store(out + tl.arange(0, BLOCK), BLOCK + n, tl.arange(0, BLOCK) < 1)
    tl.store(out + 1, 2 if FLAG else 3)


@triton.autotune(
    [triton.Config({"BLOCK": 64}, num_warps=1), triton.Config({"BLOCK": 256}, num_warps=2)],
    key=["n"],
    restore_value=["x"],
)
@triton.heuristics(
    {"EVEN": lambda args: args["n"] % args["BLOCK"] == 0, "HAS_BIAS": lambda args: args["bias"] is not None}
)
@triton.jit
def add_bias(x, bias, n, BLOCK: tl.constexpr, EVEN: tl.constexpr, HAS_BIAS: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = None if EVEN else places < n
    values = tl.load(x + places, inside) + 1
    if HAS_BIAS:
        values += tl.load(bias + places, inside)
    tl.store(x + places, values, inside)


@triton.heuristics(
    {
        "WIDTH": lambda args: triton.next_power_of_2(args["shape"][1]),
        "DROPS": lambda args: args["p"] > 0,
        "num_warps": lambda args: 1 if args["shape"][1] <= 100 else 2,
    }
)
@triton.jit
def softmax_dropout(x, y, shape, p, seed, WIDTH: tl.constexpr, DROPS: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    places = tl.program_id(0) * shape[1] + columns
    values = tl.load(x + places, columns < shape[1], -float("inf"))
    weights = tl.exp(values - tl.max(values))
    weights /= tl.sum(weights)
    if DROPS:
        weights = tl.where(tl.rand(seed, places) < p, 0.0, weights / (1 - p))
    tl.store(y + places, weights, columns < shape[1])


@triton.jit
def report_by_default(out, n, FLAG: tl.constexpr = False):
    report(out, n, None, 4, FLAG)


@triton.jit
def report_from_four(out, n, BLOCK: tl.constexpr, FLAG: tl.constexpr):
    tl.static_assert(BLOCK >= 4, "too small")
    report(out, n, None, BLOCK, FLAG)
