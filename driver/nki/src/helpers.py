"""What takes NKI several calls. A kernel's file holds those of these functions that it uses."""

import nki.isa as nisa
import nki.language as nl


def element_offsets(offsets, stride, start, step, limit):
    """Gives `start + step * partition + stride * offsets`, or -1 where an offset is not in `range(limit)`."""
    result = nl.ndarray(offsets.shape, dtype=nl.int32, buffer=nl.sbuf)
    term = nl.ndarray(offsets.shape, dtype=nl.int32, buffer=nl.sbuf)
    nisa.memset(dst=term, value=stride)
    nisa.tensor_tensor(dst=result, data1=offsets, data2=term, op=nl.multiply, engine=nisa.engine.gpsimd)
    nisa.iota(dst=term, pattern=[[0, 1]], offset=start, channel_multiplier=step)
    nisa.tensor_tensor(dst=result, data1=result, data2=term, op=nl.add, engine=nisa.engine.gpsimd)
    if limit >= 0:
        beyond = nl.ndarray(offsets.shape, dtype=nl.uint32, buffer=nl.sbuf)
        nisa.memset(dst=beyond, value=limit)
        unsigned = offsets.view(nl.uint32)
        nisa.tensor_tensor(dst=beyond, data1=unsigned, data2=beyond, op=nl.greater_equal, engine=nisa.engine.gpsimd)
        nisa.tensor_copy_predicated(dst=result, src=-1, predicate=beyond)
    return result


def reversed_tensor_scalar_reduce(
    dst, data, op0, operand0, reduce_op, reduce_cmd, reduce_res=None, reduce_init=None, reduce_res_negate=False
):
    """`nisa.tensor_scalar_reduce` does not yet support `reverse0`."""
    exact = nl.ndarray(data.shape, dtype=nl.float32, buffer=nl.sbuf)
    nisa.tensor_scalar(dst=exact, data=data, op0=op0, operand0=operand0, reverse0=True)
    nisa.tensor_scalar_reduce(
        dst=dst,
        data=exact,
        op0=nl.multiply,
        operand0=1.0,
        reduce_op=reduce_op,
        reduce_res=reduce_res,
        reduce_cmd=reduce_cmd,
        reduce_init=reduce_init,
        reduce_res_negate=reduce_res_negate,
    )


def filled_range_select(
    dst, on_true_tile, comp_op0, comp_op1, bound0, bound1, on_false_value, reduce_cmd, range_start=0, reduce_res=None
):
    """`nisa.range_select` fills with the least fp32 only."""
    probe = nl.ndarray(dst.shape, dtype=nl.float32, buffer=nl.sbuf)
    inside = nl.ndarray(dst.shape, dtype=nl.uint8, buffer=nl.sbuf)
    nisa.memset(dst=probe, value=0.0)
    nisa.range_select(probe, probe, comp_op0, comp_op1, bound0, bound1, nisa.reduce_cmd.idle, range_start=range_start)
    nisa.tensor_scalar(dst=inside, data=probe, op0=nl.equal, operand0=0.0)
    nisa.select_reduce(dst, inside, on_true_tile, on_false_value, reduce_res=reduce_res, reduce_cmd=reduce_cmd)


def transpose_blocks(dst, data):
    """`nisa.nc_transpose` takes one block of 32 x 32 at a time on Vector."""
    rows, columns = data.shape[0], 1
    for extent in data.shape[1:]:
        columns = columns * extent
    before = nl.ndarray((rows, columns), dtype=data.dtype, buffer=nl.sbuf)
    after = nl.ndarray((rows, columns), dtype=data.dtype, buffer=nl.sbuf)
    nisa.tensor_copy(dst=before.reshape(data.shape), src=data)
    for row in range(0, rows, 32):
        for column in range(0, columns, 32):
            block = before[row : row + 32, column : column + 32]
            nisa.nc_transpose(dst=after[row : row + 32, column : column + 32], data=block, engine=nisa.engine.vector)
    nisa.tensor_copy(dst=dst, src=after.reshape(dst.shape))
