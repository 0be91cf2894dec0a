"""export_torch on a GPU: real networks through a real daemon, and each refusal."""

import json
import os
import subprocess
import sys
from pathlib import Path

import networks
import torch
from gantry.export import ExportError, export_torch
from support import GantryTest
from torch import nn


class Networks(GantryTest):
    def assertServes(self, network, example, outputs=("output",), sizes=(1, 8, 64), **options):
        """Exports the network, and compares the daemon's answers at each size with the network's own."""
        export_torch(network, "a.model", example, sizes=sizes, **options)
        self.start_daemon()
        self.gantry("publish", "a", "a.model")
        given = example if isinstance(example, dict) else {"input": example}
        rows = {name: torch.cat([each, each.flip(-1), each.roll(1, -1)]) for name, each in given.items()}
        with torch.no_grad():
            wanted = network(**rows) if given is example else network(rows["input"])
        wanted = (
            [wanted] if torch.is_tensor(wanted) else wanted.values() if isinstance(wanted, dict) else wanted
        )
        inputs = {name: each.flatten().tolist() for name, each in rows.items()}
        Path("a.json").write_text(
            json.dumps({"steps": [{"call": "a", "inputs": inputs, "size": n} for n in sizes]})
        )
        lines = self.gantry("run", "a.json").splitlines()
        self.assertEqual(len(lines), len(sizes))
        for line in lines:
            answer = json.loads(line)["outputs"]
            self.assertEqual(tuple(answer), outputs)
            for got, own in zip(answer.values(), wanted, strict=True):
                own = own.flatten().double().cpu()
                self.assertLess((torch.tensor(got) - own).norm(), 0.02 * own.norm())

    def test_a_tower_makes_a_small_file(self):
        self.assertServes(*networks.tower(), sizes=(1, 8, 32, 64, 256))
        self.assertLess(Path("a.model").stat().st_size, 25 << 20)

    def test_a_tower_whose_batch_norms_have_been_trained(self):
        network, example = networks.tower()
        for norm in network.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.running_mean.normal_()
                norm.running_var.uniform_(0.1, 4)
        self.assertServes(network, example)

    def test_a_tower_in_f32(self):
        self.assertServes(*networks.tower(dtype=torch.float32))

    def test_a_tower_under_autocast(self):
        network, example = networks.tower(dtype=torch.float32)
        # Autocast keeps the tower's own output in f32, so a convolution's output shows that it was on.
        with torch.autocast("cuda", torch.bfloat16):
            self.assertServes(
                lambda x: (network(x), network.stem(x)[:, 0]), example, ("output_0", "output_1")
            )
        self.assertIn("bf16", self.gantry("models"))

    def test_a_large_tower(self):
        self.assertServes(*networks.tower(10, 128, 19))

    def test_a_compiled_tower(self):
        self.assertServes(*networks.compiled_tower(), sizes=(1, 8))

    def test_an_encoder(self):
        self.assertServes(*networks.encoder())

    def test_an_encoder_in_bf16(self):
        self.assertServes(*networks.encoder(torch.bfloat16))

    def test_bert_has_its_range_checked(self):
        network, ids = networks.bert()
        self.assertServes(network, {"ids": ids}, ranges={"ids": (0, 30521)})
        Path("a.json").write_text(json.dumps({"steps": [{"call": "a", "inputs": {"ids": [30522] * 32}}]}))
        self.assertIn("OUT_OF_RANGE", self.gantry("run", "a.json", status=1))

    def test_an_agent_with_two_inputs_and_two_outputs(self):
        self.assertServes(*networks.agent(), outputs=("action", "memory"))

    def test_a_pretrained_resnet(self):
        import timm

        network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().cuda()
        self.assertServes(network, torch.randn(1, 3, 224, 224, device="cuda"), sizes=(1, 8))

    def test_a_function_with_a_dict_of_outputs_and_a_tensor_that_it_writes_in_part(self):
        padded = torch.full((64, 6), 5.0, device="cuda")
        table = torch.randn(10, 4, device="cuda")

        def look_up(ids):
            padded[: len(ids), 1:5] = table[ids].sum(dim=1)
            return {"padded": padded[: len(ids)], "ids": ids}

        self.assertServes(look_up, torch.tensor([[1, 9, 4]], device="cuda"), outputs=("padded", "ids"))

    def test_an_integer_output_that_is_changed_in_place(self):
        def legal_moves(heights):
            return torch.full_like(heights, -1).masked_fill_(heights < 6, 1)

        self.assertServes(legal_moves, torch.tensor([[0, 0, 6, 0, 0, 0, 0]], device="cuda"))

    def test_a_script_without_a_guard_that_has_used_the_gpu(self):
        Path("script.py").write_text("""import torch, gantry.export
class Net(torch.nn.Linear):
    def forward(self, x): return super().forward(x).relu()
net, x = Net(8, 8).cuda(), torch.ones(1, 8).cuda()
net(x)
print("once")
gantry.export.export_torch(lambda x: net(x) + 1, "a.model", x)""")
        done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stdout.count("once")), (0, 1), done.stderr)
        self.assertRegex(done.stdout, r"256 rows +[\d,]+ us\nWrote a.model: [\d.]+ MiB, for sm_")


class Refusals(GantryTest):
    def assertRefused(self, network, words, example=None, **options):
        example = torch.randn(1, 4) if example is None else example
        Path("a.model").write_text("old")
        with self.assertRaisesRegex(ExportError, words):
            export_torch(network, "a.model", example, **{"sizes": [1, 4]} | options)
        self.assertEqual([name for name in os.listdir() if "model" in name], ["a.model"])
        self.assertEqual(Path("a.model").read_text(), "old")

    def test_batch_norm_in_training_mode(self):
        self.assertRefused(nn.BatchNorm1d(4), r"depends on the other rows.* call \.eval\(\)")

    def test_a_softmax_over_the_rows(self):
        self.assertRefused(lambda x: x.softmax(0), "among 4 rows, one row's 'output' depends on the other")

    def test_dropout(self):
        self.assertRefused(nn.Dropout(), r"draws random numbers.* Dropout is in training mode")

    def test_state_in_a_tensor(self):
        total = torch.zeros(4, device="cuda")
        self.assertRefused(lambda x: x + total.add_(1), "keeps nothing between calls")

    def test_state_in_python(self):
        calls = [0]

        def count(x):
            calls[0] += 1
            return x * calls[0]

        self.assertRefused(count, "keeps nothing between calls")

    def test_a_branch_on_data(self):
        self.assertRefused(lambda x: x if x.sum() > 0 else -x, r"cannot capture .*test_export_torch.py:\d+")

    def test_a_copy_from_the_host(self):
        class Pinned(nn.Module):
            def forward(self, x):
                if not hasattr(self, "bias"):
                    self.bias = torch.ones(4).pin_memory()
                return x + self.bias.to("cuda", non_blocking=True)

        self.assertRefused(Pinned(), "copies 16 bytes from memory that Gantry cannot replay")

    def test_an_output_without_rows(self):
        self.assertRefused(lambda x: x.sum(0)[:3], r"output 'output' has the shape \[3\]")

    def test_wrong_arguments(self):
        ids = {"ids": torch.tensor([[3, 7]])}
        for words, options in [
            ("sizes must list", {"sizes": [0]}),
            ("sizes must list", {"sizes": 8}),
            ("type list, and must be a tensor", {"example": [torch.ones(1, 4)]}),
            ("first dimension must count the rows", {"example": torch.tensor(1.0)}),
            ("'b' has the shape", {"example": {"a": torch.ones(1, 4), "b": torch.ones(2, 4)}}),
            ("complex64", {"example": torch.ones(1, 4, dtype=torch.complex64)}),
            ("'input', which is not an integer input", {"ranges": {"input": (0, 1)}}),
            ("hold the example's values, 3 to 7", {"example": ids, "ranges": {"ids": (0, 6)}}),
            ("its lowest and its highest integer", {"example": ids, "ranges": {"ids": 9}}),
        ]:
            with self.subTest(options):
                self.assertRefused(nn.ReLU(), words, **options)
        lines = (line for line in "unpicklable")
        self.assertRefused(lambda x: (x, lines)[0], "cannot be copied to the process that records it")
