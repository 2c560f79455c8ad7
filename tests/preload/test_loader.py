"""A hooked call reaches the same library as without Shunt, and dlsym gives the same answers."""

import json
import re
import sys
import textwrap

import pytest
from native import LIBRARY, ROOT, compile_c, compile_library, run

SOURCES = ROOT / "tests" / "preload" / "loader"
DRIVER = ROOT / "build" / "standin" / "libcuda.so.1"
NO_RUNTIME = 302  # cudaErrorSharedObjectSymbolNotFound

PRELUDE = """
import _ctypes, ctypes, json, os
def load(name, mode=os.RTLD_LOCAL):
    library = ctypes.CDLL(os.path.join(os.environ["FOLDER"], name), mode)
    if name.startswith("caller"):
        assert library.is_hooked() == ("libshunt" in os.environ["LD_PRELOAD"])
        library.look_up.restype = ctypes.c_char_p
    return library
def look_up(caller, handle, name):
    return caller.look_up(ctypes.c_void_p(handle), name.encode()).decode()
GLOBAL, DEFAULT, NEXT = os.RTLD_GLOBAL, 0, -1
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Runtimes that answer with a number of their own, and a caller linked against each."""
    folder = tmp_path_factory.mktemp("loader")
    runtimes = {
        "12": ("libcudart.so.12", 12, 12),
        "13": ("libcudart.so.13", 13, 13),
        "renamed": ("libcudart-9335f6a2.so.12", 12, 21),
        "versioned_preload": ("versioned_preload", 12, 2000),
    }
    for name, (soname, major, answer) in runtimes.items():
        script = folder / "versions.map"
        script.write_text(f"libcudart.so.{major} {{ cudaLaunchKernel; }};")
        flags = [f"-DID={answer}", f"-DCHAIN={int('preload' in name)}"]
        link = f"-Wl,-soname,{soname},--version-script={script}"
        runtime = compile_library(folder / soname, SOURCES / "runtime.c", *flags, link)
        rpath = "-Wl,-rpath,$ORIGIN"
        compile_library(folder / f"caller_{name}", SOURCES / "caller.c", runtime, rpath)
    compile_library(folder / "caller_unversioned", SOURCES / "caller.c")
    compile_library(folder / "preload", SOURCES / "runtime.c", "-DID=1000", "-DCHAIN=1")
    compile_library(folder / "lookups", SOURCES / "lookups.c")
    return folder


def evaluate(folder, script, preload):
    *statements, last = textwrap.dedent(script).strip().splitlines()
    program = "\n".join([PRELUDE, *statements, f"print(json.dumps({last}))"])
    preload = [folder / name for name in preload]
    return json.loads(run(sys.executable, "-c", program, preload=preload, FOLDER=str(folder)))


def with_and_without(folder, script, later=()):
    """The value of the script's last line, which Shunt must not change."""
    stock = evaluate(folder, script, later)
    assert evaluate(folder, script, [LIBRARY, *later]) == stock
    return stock


LAUNCHES = {
    "a private runtime": ("[load('caller_13').launch()]", [13]),
    "a global runtime": ("[load('caller_12', GLOBAL).launch()]", [12]),
    "two private majors": ("[load(f'caller_{n}').launch() for n in (12, 13, 12)]", [12, 13, 12]),
    "two global majors": ("[load(f'caller_{n}', GLOBAL).launch() for n in (12, 13)]", [12, 13]),
    "a wheel's renamed runtime": ("[load('caller_renamed').launch()]", [21]),
    "two private copies of one major": (
        "[load(f'caller_{n}').launch() for n in (12, 'renamed', 12, 'renamed')]",
        [12, 21, 12, 21],
    ),
    "a global copy hides a later private one": (
        "[load('caller_12', GLOBAL).launch(), load('caller_renamed').launch()]",
        [12, 12],
    ),
    "a global copy does not hide an earlier private one": (
        "early, late = load('caller_renamed'), load('caller_12', GLOBAL)\n"
        "[late.launch(), early.launch()]",
        [12, 21],
    ),
    "an unversioned reference with only 13": (
        "load('libcudart.so.13', GLOBAL)\n[load('caller_unversioned').launch()]",
        [13],
    ),
    "another caller in the place of an unloaded one": (
        "first = load('caller_12')\nanswer = first.launch()\n_ctypes.dlclose(first._handle)\n"
        "[answer, load('caller_renamed').launch()]",
        [12, 21],
    ),
    "no message is left for dlerror": ("[load('caller_renamed').leaves_dlerror()]", [0]),
}


@pytest.mark.parametrize("case", LAUNCHES)
def test_a_launch_reaches_the_callers_runtime(folder, case):
    script, expected = LAUNCHES[case]
    assert with_and_without(folder, script) == expected


@pytest.mark.parametrize(("later", "answer"), [("preload", 1012), ("versioned_preload", 2012)])
def test_a_later_preload_is_not_skipped(folder, later, answer):
    assert with_and_without(folder, "load('caller_12', GLOBAL).launch()", [later]) == answer


@pytest.mark.parametrize(("earlier", "answer"), [("preload", 1012), ("versioned_preload", 2012)])
def test_an_earlier_preload_is_not_called_twice(folder, earlier, answer):
    script = "ctypes.CDLL(os.environ['FOLDER'] + '/caller_12', GLOBAL).launch()"
    assert evaluate(folder, script, [earlier, LIBRARY]) == answer


def test_a_runtime_that_is_missing_is_an_error_until_it_is_loaded(folder):
    script = """
        caller = load('caller_unversioned')
        [caller.launch(), load('libcudart.so.13', GLOBAL) and caller.launch()]
    """
    assert evaluate(folder, script, [LIBRARY]) == [NO_RUNTIME, 13]


def test_dlsym_answers_for_the_library_that_asks(folder):
    script = """
        caller = load('caller_13')
        asked = [(NEXT, 'cudaLaunchKernel'), (DEFAULT, 'cudaLaunchKernel'), (DEFAULT, 'launch')]
        asked += [(NEXT, 'launch'), (caller._handle, 'cudaLaunchKernel')]
        [os.path.basename(look_up(caller, *question)) for question in asked]
    """
    runtime = "libcudart.so.13"
    missing = "caller_13: undefined symbol: launch"
    assert with_and_without(folder, script) == [runtime, runtime, "caller_13", missing, runtime]


@pytest.mark.parametrize(
    "name", ["cudaLaunchKernelExC", "cuLaunchKernel", "cublasLtMatmul", "aclnnMatmul"]
)
def test_a_hooked_name_that_the_job_lacks_is_not_found(folder, name):
    script = f"""
        caller = load('caller_13')
        handles = DEFAULT, NEXT, caller._handle, ctypes.CDLL(None)._handle
        [look_up(caller, handle, {name!r}) for handle in handles]
    """
    for message in with_and_without(folder, script):
        assert message.endswith(f"undefined symbol: {name}")


def test_a_later_preloads_dlsym_hook_still_runs(folder):
    script = f"look_up(load('caller_13'), load({str(DRIVER)!r})._handle, 'cuInit')"
    assert with_and_without(folder, script, ["lookups"]) == str(folder / "lookups")
    hooked_by_both = f"load({str(DRIVER)!r}).cuMemAlloc_v2(None, 0)"
    assert with_and_without(folder, hooked_by_both, ["lookups"]) == 77


def test_a_profiler_that_poses_as_the_driver_is_found(tmp_path):
    """Nsight Compute finds its own library by the address of dlopen."""
    (tmp_path / "profiler.c").write_text("""
        #include <dlfcn.h>
        int cuDriverGetVersion(int *version) { return *version = 42; }
        void *dlopen(const char *path, int flags) {
            Dl_info info;
            dladdr(dlopen, &info);
            void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
            return next(info.dli_fname, flags);
        }""")
    (tmp_path / "main.c").write_text("""
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
            int (*ask)(int *) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDriverGetVersion");
            printf("%d", ask ? ask(&(int){0}) : 0);
        }""")
    profiler = compile_library(tmp_path / "profiler.so", tmp_path / "profiler.c")
    program = compile_c(tmp_path / "main", tmp_path / "main.c")
    assert run(program, preload=[profiler]) == run(program, preload=[LIBRARY, profiler]) == "42"


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program_starts(tmp_path, sanitizer):
    source = tmp_path / "main.c"
    source.write_text('#include <stdio.h>\nint main(void) { puts("started"); }')
    flags = [f"-fsanitize={sanitizer}", f"-static-lib{sanitizer[0]}san"]
    program = compile_c(tmp_path / "main", source, *flags)
    assert run("setarch", "-R", program, preload=[LIBRARY]) == "started\n"


def system_calls(tmp_path, command, preload):
    """What a command opens, writes and starts, apart from loading libraries."""
    trace = tmp_path / "trace"
    variables = [f"LD_PRELOAD={preload}", "LD_BIND_NOW=1", f"SHUNT_DIR={tmp_path}/records"]
    variables += [f"SHUNT_CONTROL={tmp_path}/control", "SHUNT_LOG=debug", "SHUNT_MODE=misspelt"]
    calls = "trace=openat,mkdir,write,clone,clone3,rt_sigaction"
    run("strace", "-qq", "-o", trace, "-e", calls, *(f"-E{v}" for v in variables), *command)
    lines = [line for line in trace.read_text().splitlines() if ".so" not in line]
    return [re.match(r"\w*", line)[0] for line in lines]


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "echo hello | cat"],
        ["cc", "-fsyntax-only", SOURCES / "lookups.c", "-D_GNU_SOURCE"],
        [sys.executable, "-B", "-c", "import ctypes; ctypes.CDLL('libm.so.6').cos"],
    ],
    ids=["sh", "cc", "python"],
)
def test_a_process_with_no_vendor_call_is_left_alone(tmp_path, command):
    stock, shunted = (system_calls(tmp_path, command, preload) for preload in ("", LIBRARY))
    # Signals from children arrive when they will, and show as lines with no name.
    assert [*filter(None, shunted)] == [*filter(None, stock)]
    assert not (tmp_path / "records").exists()
