"""An FMU's shared libraries for every platform, built on any one of them by the `ziglang` package.

Compiling and linking are separate steps, since `zig cc -shared` would first spend a minute building run-time libraries
that the model does not use.
"""

import os
import struct
import subprocess
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from finefield.errors import FinefieldError
from finefield.exports.c.kernels import MATHS
from finefield.exports.extras import installing, need

# With no fused multiply and add, every processor rounds alike.
_COMPILE = "-std=c99 -O2 -g0 -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno -fno-stack-protector"
_LINK = "-dynamic -OReleaseFast -fstrip -fno-compiler-rt -fno-ubsan-rt -lc"
# What the code calls, and what a compiler may make of its loops. Windows 10 and later have them in ucrtbase.dll.
_IMPORTS = (*MATHS, "calloc", "free", "memcpy", "memmove", "memset", "strlen")
_PAGE = 14  # the power of two on which each part of a universal binary starts


def compiler() -> Path:
    need("ziglang", "fmu", "Compiling an FMU")
    return Path(str(files("ziglang") / ("zig.exe" if os.name == "nt" else "zig")))


def build(zig: Path, code: str, identifier: str) -> dict[str, bytes]:
    """Each library, by its place in the FMU."""
    with TemporaryDirectory(prefix="finefield-") as name:
        folder = Path(name)
        # The compiler's cache would keep a copy of the user's model.
        environment = os.environ | dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(folder / "cache"))

        def run(command: str) -> None:
            done = subprocess.run([zig, *command.split()], cwd=folder, env=environment, capture_output=True)
            if done.returncode:
                reason = done.stderr.decode(errors="replace").strip()[:300] or "it was stopped, perhaps for memory"
                raise FinefieldError(
                    f"The compiler could not build the FMU ({reason}). Export fewer fields, or reinstall it with: "
                    + installing("--force-reinstall", "ziglang")
                )

        def library(target: str, suffix: str) -> bytes:
            run(f"cc -target {target} {_COMPILE} -c model.c -o model.o")
            if suffix == "dll":
                run("dlltool -m i386:x86-64 -d ucrtbase.def -l ucrtbase.lib")
                run("lld-link -dll -noentry -nodefaultlib -Brepro -noimplib -out:model.dll model.o ucrtbase.lib")
            else:
                own = f"-fsoname={identifier}.so" if suffix == "so" else f"-install_name @rpath/{identifier}.dylib"
                run(f"build-lib -target {target} {_LINK} {own} model.o -femit-bin=model.{suffix}")
            return (folder / f"model.{suffix}").read_bytes()

        (folder / "model.c").write_text(code, "utf-8")
        (folder / "ucrtbase.def").write_text("\n".join(["LIBRARY ucrtbase.dll", "EXPORTS", *_IMPORTS, ""]))
        intel, apple = (library(f"{processor}-macos.11.0", "dylib") for processor in ("x86_64", "aarch64"))
        return {
            f"binaries/win64/{identifier}.dll": library("x86_64-windows-gnu", "dll"),
            f"binaries/linux64/{identifier}.so": library("x86_64-linux-gnu.2.17", "so"),
            # On Apple silicon some importers look in the one folder, and some in the other.
            f"binaries/darwin64/{identifier}.dylib": _universal(intel, apple),
            f"binaries/aarch64-darwin/{identifier}.dylib": apple,
        }


def _universal(*libraries: bytes) -> bytes:
    """macOS libraries for several processors as one file: a table of them, then each at the start of a page."""
    page, table, body = 1 << _PAGE, struct.pack(">II", 0xCAFEBABE, len(libraries)), b""
    for library in libraries:
        body += bytes(-len(body) % page)
        processor = struct.unpack_from("<II", library, 4)
        table += struct.pack(">5I", *processor, page + len(body), len(library), _PAGE)
        body += library
    return table.ljust(page, b"\0") + body
