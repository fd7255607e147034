"""Compiles a Triton kernel to PTX for NVIDIA's OpenCL: compile_triton.py FOLDER CAPABILITY WARPS TYPE...

FOLDER holds kernel.py, whose lines are numbered as the program's. This writes `result` there: either a line
`ptx NAME LOCAL_BYTES` and the PTX, or a line `error LINE COLUMN` and a message. A line of 0 is no place.
"""

import ast
import os
import re
import sys
import textwrap
import traceback
from pathlib import Path
from typing import Any

# The version that xirc's own PTX needs of a driver.
PTX_VERSION = 83


class Fault(Exception):  # noqa: N818
    def __init__(self, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(f"error {line} {column}\n{message}")


def load(path: Path) -> tuple[Any, int]:
    """The last function that the text gives to `triton.jit`, and the indentation that was removed."""
    try:
        import triton
        import triton.language as tl
    except ImportError as error:
        raise Fault(
            f"{sys.executable} has no Triton ({error}); install it, or set XIR_PYTHON to a Python that has it"
        ) from None
    indented = path.read_text("utf-8")
    text = textwrap.dedent(indented)
    margin = (len(indented) - len(indented.lstrip())) - (len(text) - len(text.lstrip()))
    path.write_text(text, "utf-8")
    names: dict[str, Any] = {"triton": triton, "tl": tl, "__name__": "kernel"}
    try:
        exec(compile(text, path, "exec"), names)
    except SyntaxError as error:
        raise Fault(error.msg, error.lineno or 0, (error.offset or 1) + margin) from None
    except Exception as error:
        lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(path)]
        raise Fault(f"{type(error).__name__}: {error}", lines[-1] or 0, margin + 1) from None
    defined = [names.get(node.name) for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
    kernels = [function for function in defined if isinstance(function, triton.JITFunction)]
    if not kernels:
        raise Fault("the text defines no @triton.jit function")
    return kernels[-1], margin


def line_of_def(kernel: Any) -> int:
    return int(kernel.starting_line_number) + next(
        i for i, line in enumerate(kernel.raw_src) if line.lstrip().startswith("def ")
    )


def to_ptx(kernel: Any, margin: int, capability: int, warps: int, types: list[str]) -> Any:
    import triton
    from triton.backends.compiler import GPUTarget

    place = line_of_def(kernel), margin + 1
    pointers = [parameter for parameter in kernel.params if not parameter.is_constexpr]
    constants = [parameter for parameter in kernel.params if parameter.is_constexpr]
    if len(pointers) != len(types):
        count = f"{len(types)}, not {len(pointers)}"
        raise Fault(f"the kernel must have a parameter for each operand and result, {count}", *place)
    if unset := [parameter.name for parameter in constants if not parameter.has_default]:
        raise Fault(f"the constexpr parameter {unset[0]} needs a default, such as a placeholder", *place)
    given = {parameter.name: item for parameter, item in zip(pointers, types, strict=True)}
    source = triton.compiler.ASTSource(
        kernel,
        {name: given.get(name, "constexpr") for name in kernel.arg_names},
        {parameter.name: parameter.default for parameter in constants},
        {(parameter.num,): [["tt.divisibility", 16]] for parameter in pointers},
    )
    options = {"num_warps": warps, "ptx_version": PTX_VERSION}
    try:
        return triton.compile(source, target=GPUTarget("cuda", capability, 32), options=options)
    except triton.CompilationError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        message = getattr(cause, "error_message", None) or f"{type(cause).__name__}: {cause}"
        line, column = getattr(error.node, "lineno", 1), getattr(error.node, "col_offset", 0)
        raise Fault(message, place[0] + line - 1, place[1] + column) from None
    except Exception as error:
        raise Fault(f"{type(error).__name__}: {error}") from None


def for_opencl(compiled: Any, parameters: int) -> str:
    """OpenCL gives a kernel neither shared memory at launch, nor Triton's scratch buffers."""
    name, shared, ptx = compiled.metadata.name, compiled.metadata.shared, compiled.asm["ptx"]
    # Swizzled tiles assume the alignment that CUDA gives to shared memory.
    ptx = re.sub(
        r"\.extern \.shared \.align \d+ (.*)\[\];", rf".shared .align 1024 \1[{max(shared, 16)}];", ptx
    )
    for number in range(parameters, len(set(re.findall(rf"\b{name}_param_\d+\b", ptx)))):
        if f"[{name}_param_{number}]" in ptx:
            raise Fault("the kernel needs Triton's scratch memory, as tensor descriptors do; use pointers")
        ptx = re.sub(rf",\s*\.param [^,)]*\b{name}_param_{number}\b", "", ptx)
    if re.search(r"^\.extern \.func", ptx, re.MULTILINE):
        raise Fault("the kernel prints or asserts on the device, which needs CUDA's runtime")
    return f"ptx {name} {shared}\n{ptx}"


def main(folder: str, capability: str, warps: str, *types: str) -> None:
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"  # It would put FOLDER into the PTX.
    try:
        kernel, margin = load(Path(folder, "kernel.py"))
        result = for_opencl(to_ptx(kernel, margin, int(capability), int(warps), list(types)), len(types))
    except Fault as fault:
        result = str(fault)
    Path(folder, "result").write_text(result, "utf-8")


main(*sys.argv[1:])
