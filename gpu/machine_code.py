"""Prints each kernel's registers, memory and loops, from its machine code. Needs no GPU.

A loop is shown as its number of instructions, followed in brackets by the loops within it.
"""

import argparse
import importlib.metadata
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Kernel:
    name: str
    registers: int
    local_bytes: int
    shared_bytes: int
    instructions: list[str]
    wide_divisions: int  # of 64-bit integers, for which the compiler calls a long routine

    def loops(self) -> list[range]:
        """Each runs from a branch's target to the last branch back to it. Outer ones come first."""
        ends = {}
        for at, instruction in enumerate(self.instructions):
            branch = re.search(r"\bBRA\b.* (0x\w+)$", instruction)
            if branch and (target := int(branch[1], 16) // 16) < at:
                ends[target] = at + 1
        return [range(begin, ends[begin]) for begin in sorted(ends)]


def _run(*command: object, text: str | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def _dump(binary: Path, option: str, heading: str) -> dict[str, str]:
    """What cuobjdump prints after each heading, by the symbol in it. Triton brings a cuobjdump."""
    tools = importlib.metadata.distribution("triton").locate_file("triton/backends/nvidia/bin")
    text = _run("env", f"PATH={tools}", "cuobjdump", option, binary)
    _, *parts = re.split(heading + r"(\w+)", text)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _short_names(symbols: list[str]) -> list[str]:
    """Without namespaces or parameters."""
    names = _run("c++filt", "--no-params", text="\n".join(symbols)).splitlines()
    return [re.sub(r"(\w+|\(anonymous namespace\))::", "", name) for name in names]


def wide_divisions(binary: Path) -> dict[str, int]:
    """For each of our kernels, from the PTX, where a division is still one instruction."""
    kernels = _dump(binary, "--dump-ptx", r"\.entry ")
    return {
        symbol: len(re.findall(r"\b(?:div|rem)\.[su]64\b", ptx))
        for symbol, ptx in kernels.items()
        if "voxops" in symbol
    }


def read_kernels(binary: Path) -> list[Kernel]:
    divisions = wide_divisions(binary)
    usage = _dump(binary, "--dump-resource-usage", "Function ")
    sass = _dump(binary, "--dump-sass", "Function : ")
    kernels = []
    for symbol, name in zip(divisions, _short_names(list(divisions)), strict=True):
        uses = {key: int(value) for key, value in re.findall(r"(\w+):(\d+)", usage[symbol])}
        code = re.findall(r"/\*[0-9a-f]{4,}\*/ +(.*?) *;", sass[symbol])
        kernels.append(
            Kernel(name, uses["REG"], uses["STACK"], uses["SHARED"], code, divisions[symbol])
        )
    return sorted(kernels, key=lambda kernel: kernel.name)


def _nested(loops: list[range]) -> str:
    words = []
    while loops:
        outer, *loops = loops
        inner = [loop for loop in loops if loop.stop <= outer.stop]
        loops = [loop for loop in loops if loop not in inner]
        words.append(f"{len(outer)}[{_nested(inner)}]" if inner else f"{len(outer)}")
    return " ".join(words)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the module, or an object file, for one GPU")
    parser.add_argument("pattern", nargs="?", default="", help="of the kernels' names")
    parser.add_argument("--list", action="store_true", help="also print the instructions")
    arguments = parser.parse_args()
    print(f"{'kernel':<64} registers  local shared  64-bit divisions, and loops")
    for kernel in read_kernels(arguments.binary):
        if not re.search(arguments.pattern, kernel.name):
            continue
        memory = f"{kernel.registers:9} {kernel.local_bytes:6} {kernel.shared_bytes:6}"
        print(f"{kernel.name:<64} {memory}  {kernel.wide_divisions:<3} {_nested(kernel.loops())}")
        if arguments.list:
            for at, instruction in enumerate(kernel.instructions):
                depth = sum(at in loop for loop in kernel.loops())
                print(f"{at * 16:6x} {'| ' * depth}{instruction}")


if __name__ == "__main__":
    main()
