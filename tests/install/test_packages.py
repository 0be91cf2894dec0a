"""What the .deb and the tarball hold, and what dpkg does with the .deb in a scratch root."""

import json
import os
import re
import tarfile

from scratch import PROGRAMS, ROOT, ScratchTest, package


class PackageTest(ScratchTest):
    def test_the_installed_daemon_runs_a_job_with_no_checkout_and_no_cuda(self):
        self.need_mounts()
        prefix = self.unpack_tarball()
        script = """
            for folder in "$1" /usr/local; do mount -t tmpfs none "$folder"; done
            gantryd --device host & trap 'kill $!; wait' EXIT
            until gantry status >/dev/null 2>&1; do kill -0 $!; sleep 0.05; done
            gantry run "$2/share/gantry/example/mix.json"
            gantry doctor --json"""
        self.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
        *steps, doctor = self.call("unshare", "-rm", "sh", "-ec", script, "sh", ROOT, prefix).splitlines()
        self.assertEqual(["error" in json.loads(step) for step in steps], [False] * 3)
        self.assertEqual(json.loads(doctor)["device"], "host")

    def test_no_file_names_the_checkout_or_has_a_search_path(self):
        prefix = self.unpack_tarball()
        for path in filter(lambda path: path.is_file(), prefix.rglob("*")):
            content = path.read_bytes()
            self.assertFalse(bytes(ROOT) + b"/" in content, path)
            if content.startswith(b"\x7fELF"):
                self.assertNotRegex(
                    self.call("readelf", "-d", path), "RPATH|RUNPATH|libcuda|libnvrtc|libcublas"
                )

    def test_it_has_the_programs_the_protos_and_the_licence(self):
        prefix = self.unpack_tarball()
        self.assertCountEqual([path.name for path in (prefix / "bin").iterdir()], PROGRAMS)
        self.call("protoc", f"-I{prefix}/share/gantry/proto", "-o", "all.pb", "gantry/v1/service.proto")
        self.assertIn("Apache License", (prefix / "share/doc/gantry/copyright").read_text())

    def test_root_owns_all_of_the_tarball(self):
        with tarfile.open(package("gantry-*.tar.gz")) as tarball:
            self.assertEqual({(member.uid, member.gid) for member in tarball}, {(0, 0)})

    def functions(self, *arguments):
        listing = self.call("nm", "--demangle", "--defined-only", *arguments)
        return set(re.findall(r"^\w+ T (.*)", listing, re.MULTILINE))

    def test_the_cxx_library_exports_what_its_headers_declare_and_no_more(self):
        prefix = self.unpack_tarball()
        headers = "".join(path.read_text() for path in (prefix / "include/gantry").iterdir())
        classes = re.findall(r"^(?:class|struct) (?:\[\[nodiscard\]\] )?(\w+).* \{$", headers, re.MULTILINE)
        # A free function is known by its name and its first parameter's type.
        declaration = r"^(?!inline|using)[^/# \n].*? (\w+)\((?:std::span<)?(?:const )?([\w:]+)[ &>]"
        free = re.findall(declaration, headers, re.MULTILINE)
        starts = [f"{name}::" for name in classes]
        starts += [rf"{name}(\[abi:cxx11])?\((std::span<)?gantry::{first}" for name, first in free]
        public = re.compile(f"gantry::(detail::)?({'|'.join(starts)})")
        archives = (ROOT / "build/client/libgantry_client.a", ROOT / "build/common/libgantry_common.a")
        declared = set(filter(public.match, self.functions(*archives)))
        self.assertIn("gantry::connect(gantry::ConnectOptions const&)", declared)
        self.assertEqual(self.functions("--dynamic", next(prefix.rglob("libgantry++.so"))), declared)

    def test_the_deb_needs_a_compiler_and_libraries_but_no_cuda_or_headers(self):
        depends = self.call("dpkg-deb", "--field", package("gantry_*.deb"), "Depends")
        for name in ("g++ ", "libgrpc++1", "libprotobuf", "libseccomp2", "libboost-context"):
            self.assertIn(name, depends)
        self.assertNotRegex(depends, "cuda|nvidia|nvrtc|cublas|-dev")

    def test_dpkg_installs_upgrades_and_purges_it_in_a_scratch_root(self):
        if os.geteuid() != 0:
            self.skipTest("needs root, to make the user's files")
        root = self.folder / "root"
        (root / "var/lib/dpkg").mkdir(parents=True)
        # The root has no other package, and so no shell.
        dpkg = ["dpkg", f"--root={root}", "--log=log", "--force-depends", "--force-script-chrootless"]
        self.call(*dpkg, "--install", package("gantry_*.deb"))
        self.assertRegex((root / "etc/passwd").read_text(), "(?m)^gantry:.*nologin$")
        self.assertRegex((root / "etc/group").read_text(), "(?m)^gantry:")
        unit = (root / "usr/lib/systemd/system/gantryd.service").read_text()
        self.assertIn("ExecStart=/usr/bin/gantryd ", unit)
        self.assertFalse((root / "etc/systemd").exists())
        self.start_daemon(root / "usr/bin")
        self.call(root / "usr/bin/gantry", "run", root / "usr/share/gantry/example/mix.json")

        settings = root / "etc/gantry/gantryd.toml"
        settings.write_text("max-clients = 7\n")
        (root / "var/cache/gantry").mkdir(parents=True)
        self.call(*dpkg, "--install", package("gantry_*.deb"))
        self.call(*dpkg, "--remove", "gantry")
        self.assertEqual(settings.read_text(), "max-clients = 7\n")
        self.call(*dpkg, "--purge", "gantry")
        self.assertEqual([path for path in root.rglob("*gantry*") if "dpkg" not in path.parts], [])
