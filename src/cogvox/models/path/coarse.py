"""Products in 16-bit integers, which take half the memory and a third of the time.

Each vector is scaled to the same length before it is rounded. So no product of two can overflow
(Cauchy-Schwarz), and what rounding can cost is known beforehand.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cogvox.models.path.compiling import LANES, compiled_within

LENGTH = 32_000
AT_ONCE = 6


@compiled_within
def coarsen(values: np.ndarray, out: np.ndarray) -> np.float32:
    """Round `values` into `out`, and return what one step of it stands for."""
    square = np.float32(0)
    for i in range(len(values)):
        square += values[i] * values[i]
    step = np.sqrt(square) / np.float32(LENGTH)
    steps = np.float32(1 / np.float64(step)) if step > 0 else np.float32(0)
    for i in range(len(values)):
        out[i] = np.int32(values[i] * steps + np.copysign(np.float32(0.5), values[i]))
    return step


def _six_products(_: Any, voxels: Any, own: Any, ahead: Any, vectors: Any, first: Any) -> Any:
    """`vectors[first : first + 6] @ voxels[own]`, repeating the last vector if there are too few.
    Meanwhile the voxel `ahead` is fetched from memory.

    Processors multiply 16-bit numbers and add them in pairs in one instruction. numba's loops
    never compile to it, so this spells out the pairs, in terms that suit any processor.
    """
    short, whole = ir.IntType(16), ir.IntType(32)
    halves = ir.VectorType(whole, LANES // 2)

    def build(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        def call(name: str, returned: Any, *values: Any) -> Any:
            kind = ir.FunctionType(returned, [value.type for value in values])
            return code.call(cgutils.get_or_insert_function(code.module, kind, name), values)

        def row(matrix: Any, number: Any) -> Any:
            last = code.sub(code.extract_value(matrix.shape, 0), number.type(1))
            number = code.select(code.icmp_signed("<", number, last), number, last)
            return code.gep(matrix.data, [code.mul(number, length)])

        def load(start: Any, place: Any) -> Any:
            lanes = code.bitcast(code.gep(start, [place]), ir.VectorType(short, LANES).as_pointer())
            return code.sext(code.load(lanes, align=2), ir.VectorType(whole, LANES))

        left, right = (context.make_array(voxels)(context, code, arguments[a]) for a in (0, 3))
        length = code.extract_value(left.shape, 1)
        index = length.type
        voxel, following = row(left, arguments[1]), row(left, arguments[2])
        rows = [row(right, code.add(arguments[4], index(step))) for step in range(AT_ONCE)]
        totals = [cgutils.alloca_once_value(code, halves(None)) for _ in rows]
        with cgutils.for_range_slice(code, index(0), length, index(LANES)) as (place, _):
            wanted = code.bitcast(code.gep(following, [place]), cgutils.voidptr_t)
            call("llvm.prefetch.p0", ir.VoidType(), wanted, whole(0), whole(3), whole(1))
            values = load(voxel, place)
            for vector, total in zip(rows, totals, strict=True):
                each = code.mul(values, load(vector, place))
                even, odd = (
                    code.shuffle_vector(each, each, halves(list(range(start, LANES, 2))))
                    for start in (0, 1)
                )
                code.store(code.add(code.load(total), code.add(even, odd)), total)
        sums = [
            call(f"llvm.vector.reduce.add.v{LANES // 2}i32", whole, code.load(own))
            for own in totals
        ]
        return context.make_tuple(code, signature.return_type, sums)

    matrix, number = types.int16[:, ::1], types.intp
    return types.UniTuple(types.int32, AT_ONCE)(matrix, number, number, matrix, number), build


six_products: Any = intrinsic(_six_products)
