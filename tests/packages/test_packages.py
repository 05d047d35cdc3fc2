"""The installed tree, the Debian package and the wheel, each tried from outside the checkout."""

import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONSUMER = Path(__file__).parent / "consumer"
VERSION = re.search(r"project\(gpuvet VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
AWKWARD = "größe 日本"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MAKEFLAGS", "MAKELEVEL", "DESTDIR", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)


def need(*tools, modules=()):
    missing = [tool for tool in tools if not shutil.which(tool)]
    missing += [module for module in modules if not importlib.util.find_spec(module)]
    if missing:
        pytest.skip(f"needs {' and '.join(missing)}")


def run(*words, status=0, env=None, **more):
    """Gives standard output and error together."""
    done = subprocess.run(
        [str(word) for word in words],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=600,
        check=False,
        **more,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture
def make(build):
    """Makes a target from the build as it is."""
    need("make")
    return lambda *words, **more: run(
        "make", "-C", ROOT, "-o", "all", f"BUILD={build}", *words, **more
    )


@pytest.fixture
def tree(make, tmp_path):
    """Staged, and then moved."""
    make("install", f"DESTDIR={tmp_path / 'staged here'}", "PREFIX=/opt/gpuvet")
    return (tmp_path / "staged here/opt/gpuvet").rename(tmp_path / AWKWARD)


@pytest.fixture
def find_the_bug(build, tmp_path, monkeypatch):
    """Checks the demo on PoCL with some gpuvet, and gives what that printed."""
    demo = build / "examples/overrun-opencl"
    pocl = next(Path("/etc/OpenCL/vendors").glob("*pocl*.icd"), None)
    if not demo.exists() or not pocl:
        pytest.skip("needs PoCL")
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(Path(shutil.copy(pocl, "vendors")).resolve().parent))
    if not (build / "lib/gpuvet/gpuvet-spir").exists():
        pytest.skip("gpuvet is built without LLVM")

    def find(gpuvet, level="inline"):
        text = run(gpuvet, "check", "--json", tmp_path / "result", "--", demo, status=66)
        result = json.loads((tmp_path / "result").read_text())
        (finding,) = result["findings"]
        assert (finding["kind"], finding["kernel"]) == ("out-of-bounds", "scale")
        assert result["coverage"][level] == sum(result["coverage"].values()) == 1, text
        assert "out[249] = 498\n" in text
        return text

    return find


def test_a_moved_tree_finds_the_bug(tree, find_the_bug):
    assert "at <source>:3" in find_the_bug(tree / "bin/gpuvet")


def test_cmake_finds_the_header_and_the_command_in_a_moved_tree(tree):
    configure = ["cmake", "-S", CONSUMER, "-B", "out", f"-DCMAKE_PREFIX_PATH={tree}"]
    run(*configure, f"-DWANTED={VERSION}")
    assert "3 steps in 1 instance" in run("cmake", "--build", "out")
    assert f"version: {VERSION}" in run(*configure, "-DWANTED=99", status=1)


def test_pkg_config_finds_them_too(tree):
    need("pkg-config")
    env = {"PKG_CONFIG_PATH": tree / "lib/pkgconfig"}
    assert run("pkg-config", "--modversion", "gpuvet", env=env) == f"{VERSION}\n"
    shutil.copy(CONSUMER / "counter.c", ".")
    script = 'eval "cc counter.c $(pkg-config --cflags --libs gpuvet)"'
    run("sh", "-ec", script, env=env)
    command = run("pkg-config", "--variable=gpuvet", "gpuvet", env=env).strip().replace("\\", "")
    assert "3 steps in 1 instance" in run(command, "steps", "--", "./a.out")


def test_the_notices_name_each_library_that_is_linked_in(tree):
    archives = re.findall(r"(lib\w+)\.a\b", (ROOT / "cmake/dependencies.cmake").read_text())
    archives += ["libdw", "liblzma", "libbz2", "zlib", "xxHash", "SQLite"]
    notices = (tree / "share/doc/gpuvet/copyright").read_text()
    assert [name for name in archives if name not in notices] == []
    assert (tree / "share/doc/gpuvet/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_the_manual_is_where_the_manual_page_says(tree):
    assert "share/doc/gpuvet" in (tree / "share/man/man1/gpuvet.1").read_text()
    for page in [ROOT / "README.md", *(ROOT / "docs").iterdir()]:
        assert (tree / "share/doc/gpuvet" / page.relative_to(ROOT)).exists()


def test_where_llvm_is_missing_the_guard_stands_in_and_says_why(tree, find_the_bug):
    helper = tree / "lib/gpuvet/gpuvet-spir"
    helper.write_bytes(helper.read_bytes().replace(b"libLLVM-15.", b"libNONE-15."))
    reason = "gpuvet-spir cannot load libNONE-15.so"
    assert reason in find_the_bug(tree / "bin/gpuvet", "guard")
    assert re.search(f"missing +opencl-inline +{reason}", run(tree / "bin/gpuvet", "doctor"))


def test_the_debian_package(make, tree, find_the_bug, tmp_path):
    need("cpack", "dpkg-deb", "dpkg-shlibdeps")
    make("deb", f"DIST={tmp_path / 'dist'}", umask=0o077)
    (package,) = (tmp_path / "dist").glob(f"gpuvet_{VERSION}_*.deb")
    fields = dict(re.findall(r"^(\S+): (.*)", run("dpkg-deb", "--field", package), re.M))
    assert "libc6 (>= " in fields["Depends"]
    assert "llvm" not in fields["Depends"]
    assert fields["Recommends"] == "clang-15, libllvm15"
    listing = run("dpkg-deb", "--contents", package).splitlines()
    assert {tuple(line.split()[:2]) for line in listing} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--")
    }

    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    assert files_in(root / "usr") == files_in(tree)
    assert (root / "usr/share/doc/gpuvet/libraries/libdw-dev").stat().st_size
    find_the_bug(root / "usr/bin/gpuvet")

    run(sys.executable, "-m", "compileall", root / "usr")
    assert files_in(root / "usr") != files_in(tree)
    run(root / "DEBIAN/prerm", "remove", env={"DPKG_ROOT": root})
    assert files_in(root / "usr") == files_in(tree)


# Shows what a command inherits, copies its input, and ends as it is told to.
REPORTER = (
    'grep -E "^Sig(Blk|Ign)" /proc/self/status; echo "$LC_CTYPE"; cat; echo said >&2; eval "$0"'
)


def behaviour(gpuvet, ending):
    def arrange():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    words = [gpuvet, "check", "-q", "--", "sh", "-c", REPORTER, ending]
    options = {"env": {"PATH": os.defpath}, "preexec_fn": arrange, "capture_output": True}
    done = subprocess.run(words, input=b"\xff", timeout=60, check=False, **options)
    return done.returncode, done.stdout, done.stderr


@pytest.fixture
def try_with_pip(gpuvet, find_the_bug, tmp_path):
    """Installs something into a new environment, tries it, and removes it."""
    need(modules=["pip", "scikit_build_core"])
    if "--python" not in run(*PIP, "--help").split():
        pytest.skip("needs pip 22.3")
    prefix = tmp_path / f"venv {AWKWARD}"
    venv.create(prefix, symlinks=True)
    # The backend is taken from the tests' own Python, so that no test needs a network.
    backend = ":".join(path for path in sys.path if path.endswith("-packages"))

    def pip(*words):
        return run(*PIP, "--python", prefix / "bin/python", *words, env={"PYTHONPATH": backend})

    def attempt(*words):
        before = files_in(prefix)
        pip("install", "--no-index", "--no-build-isolation", *words)
        added = files_in(prefix) - before
        command = prefix / "bin/gpuvet"
        find_the_bug(command)
        for ending, status in {"exit 7": 7, "kill $$": 143}.items():
            plain = behaviour(gpuvet.path, ending)
            assert behaviour(command, ending) == plain
            assert plain[::2] == (status, b"said\n")
        script = "import gpuvet_site, importlib.metadata as m; print(m.version('gpuvet'))"
        said = run(command, "check", "-q", "--", prefix / "bin/python", "-c", script)
        assert said == f"{VERSION}\n"
        health = run(command, "doctor")
        pip("uninstall", "--yes", "gpuvet")
        assert files_in(prefix) == before
        assert list(prefix.rglob("*gpuvet*")) == []
        return added, health

    return attempt


def test_the_wheel(make, tree, try_with_pip, tmp_path):
    flags = "PIP_FLAGS=--no-build-isolation --disable-pip-version-check"
    make("wheel", f"DIST={tmp_path / 'dist'}", f"PYTHON={sys.executable}", flags)
    platform = sysconfig.get_platform().replace("-", "_")
    added, _ = try_with_pip(tmp_path / f"dist/gpuvet-{VERSION}-py3-none-{platform}.whl")
    assert {name for name in added if not re.search("__pycache__|dist-info", name)} == files_in(
        tree
    )


def test_a_git_url_builds_without_cuda_and_without_warnings(try_with_pip, tmp_path):
    """The repository is a new one, so that it has the files as they are now."""
    need("git")
    repository = tmp_path / "gpuvet.git"
    git = ["git", "--git-dir", repository, "--work-tree", ROOT, "-c", "core.looseCompression=0"]
    run("git", "init", "--bare", repository)
    sources = "CMakeLists.txt LICENSE README.md pyproject.toml cmake docs include packaging scripts"
    run(*git, "add", "src", *sources.split(), cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-m", "Test")
    settings = ["build-type=None", "define.GPUVET_CUDA=OFF", "define.GPUVET_WERROR=ON"]
    options = [f"--config-settings=cmake.{setting}" for setting in settings]
    _, health = try_with_pip(*options, f"git+{repository.as_uri()}")
    assert re.search("missing +cuda-support", health)


def test_the_rest_of_a_checkout_builds_without_cuda_too():
    flags = ["-DCMAKE_BUILD_TYPE=None", "-DGPUVET_CUDA=OFF", "-DGPUVET_WERROR=ON"]
    assert "building without CUDA support" in run("cmake", "-S", ROOT, "-B", "out", *flags)
    run("cmake", "--build", "out", "--target", "evm-example")


def test_missing_libraries_are_named_together_with_their_packages(tmp_path):
    for header in ("zstd.h", "jansson.h"):
        (tmp_path / header).write_text("#error as good as missing\n")
    text = run("cmake", "-S", ROOT, "-B", "out", f"-DCMAKE_C_FLAGS=-I{tmp_path}", status=1)
    assert "sudo apt-get install libzstd-dev libjansson-dev\n" in text


def test_pip_refuses_to_build_a_gpuvet_that_could_check_nothing():
    flags = ["-DSKBUILD=2", "-DGPUVET_CUDA=OFF", "-DOPENCL_INCLUDE="]
    text = run("cmake", "-S", ROOT, "-B", "out", *flags, status=1)
    assert "sudo apt-get install opencl-c-headers" in text
