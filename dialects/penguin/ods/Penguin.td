// The penguin dialect: loop nests over tensors.

include "Floe/Hooks.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Penguin_Dialect : Dialect {
  let name = "penguin";
  let cppNamespace = "::floe::penguin";
  let summary = "Loop nests over tensors";
  let description = [{
    Penguin sits between whole-tensor ops and tile instructions. A program is a
    graph of ops on static tensors, and each op spells out what it does to one
    element: its axes, the linear accesses that it makes, and a scalar body in
    `arith` and `math`. All are pure but `penguin.collective`.

    There are few ops, so that fusion, blocking and selection are each written
    once. There is no transpose, broadcast, slice, pad, gather or matmul: each
    is a `penguin.nest` with the right indices. `penguin.scan` and
    `penguin.sort` are ops because as nests they would be quadratic.

    - Tensors keep their signedness, and scalars have none: an element of a
      `tensor<4xui32>` is an `i32`. An `i1` takes one byte in memory.
    - Axes are `index` block arguments. `arith.index_cast` turns an axis into
      data (iota), or data into an index (gather).
    - Every access is in bounds: whoever builds one clamps or masks it.
    - Scalar arithmetic is total, and gives what XLA gives where `arith` leaves
      the result undefined.
    - A float is rounded to its type at each op, unless the op has `fastmath`
      flags. With `contract`, its only user may take it unrounded. A division
      with `afn` may be out by a last place, and `arcp` also promises that its
      divisor is not subnormal. A matmul of up to 128 terms whose products lack
      `contract` adds them in one fixed order.
    - Fusion puts the unit attribute `penguin.softmax_weight` on a softmax's
      exponential when it moves the division after the matmul. In a combiner,
      it says that a chunk which a mask removes whole changes nothing.
    - Control flow on tensors is `scf.while`, `scf.if` and `func.call`.
    - The unit attribute `penguin.slow` on a nest, update, scan or sort that is
      inside no other asks for it to become a scalar program. The string
      `penguin.fallback_reason`, on the op and then on the program, says why.
    - The attributes of a plan, such as `penguin.blocks`, say how a nest or an
      update is laid on the machine. `docs/code-generation.md` lists them.
  }];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
}

def Penguin_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat], "signless integer or float">;
def Penguin_Tensor : StaticShapeTensorOf<[AnyInteger, AnyFloat]>;

class Penguin_Op<string mnemonic, list<Trait> traits = []> :
    Op<Penguin_Dialect, mnemonic, !listconcat(traits, [Pure])>;

// An op whose regions compute on scalars, and name their arguments after what they are.
class Penguin_RegionOp<string mnemonic, list<Trait> traits = []> :
    Penguin_Op<mnemonic, !listconcat(traits,
        [VerifiedInRust, DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>])> {
  let hasCustomAssemblyFormat = 1;
}

def Penguin_NestOp : Penguin_RegionOp<"nest"> {
  let summary = "Compute each element of a tensor on its own";
  let description = [{
    Runs the body at every point of the parallel axes, in any order. The body
    yields one element of each result, and the first result's shape is the axes'
    extents. With no axes, the results have rank 0. A later result may have an
    extent of 1 along some axes. Such a *summary*, as a row's maximum is, holds
    what the first step of those axes yields.

    ```mlir
    %t = penguin.nest (%i < 5, %j < 3) -> tensor<5x3xf32> {
      %e = penguin.load %x[%j, %i] : tensor<3x5xf32>
      penguin.yield %e : f32
    }
    ```

    A nest inside another op's body is a *local tensor*. It may use the axes and
    values around it, which is how a row stays on chip between two passes over it.
  }];
  let results = (outs Variadic<Penguin_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
}

def Penguin_ReduceOp : Penguin_RegionOp<"reduce"> {
  let summary = "Fold the values of a body over reduction axes";
  let description = [{
    Starts from the `inits`, and folds in what the body yields at each point of
    one or more axes. The combiner takes all the accumulated values, then all
    the next ones. It may be reassociated. If an axis is empty, the results are
    the inits. This op is a scalar, so it stands in another op's body.

    ```mlir
    %sum = penguin.reduce (%k < 517) init(%zero) -> f32 {
      %e = penguin.load %x[%i, %k] : tensor<300x517xf32>
      penguin.yield %e : f32
    } combine (%acc: f32, %next: f32) {
      %t = arith.addf %acc, %next : f32
      penguin.yield %t : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Penguin_Scalar>:$inits, DenseI64ArrayAttr:$extents);
  let results = (outs Variadic<Penguin_Scalar>:$results);
  let regions = (region SizedRegion<1>:$body, SizedRegion<1>:$combiner);
}

def Penguin_LoadOp : Penguin_Op<"load", [VerifiedInRust]> {
  let summary = "Read one element of a tensor";
  let description = [{
    Each index is a constant plus constant multiples of `index` values.
    `coefficients` has a row for each dimension of the tensor: the multiple of
    each of the `variables`, then the constant.

    ```mlir
    %e = penguin.load %x[%i * 2 + %k, -%j + 9] : tensor<20x10xf32>
    ```

    Outside any body, a load reads the condition of `scf.if` or `scf.while`.
  }];
  let arguments = (ins Penguin_Tensor:$tensor, Variadic<Index>:$variables, DenseI64ArrayAttr:$coefficients);
  let results = (outs Penguin_Scalar:$result);
  let hasCustomAssemblyFormat = 1;
}

def Penguin_UpdateOp : Penguin_RegionOp<"update", [AllTypesMatch<["dest", "result"]>]> {
  let summary = "Replace some elements of a tensor";
  let description = [{
    The result is `dest`, after the body's `penguin.store` has run at each point
    of the axes in row-major order. With a combiner, a store writes what that
    makes of the old element and the new. `unique` promises that no two points
    store to one element, so that they may run in any order. A load of `dest` in
    the body sees none of the stores.

    ```mlir
    %r = penguin.update %counts (%i < 100) : tensor<8xi32> {
      %bin = penguin.load %bins[%i] : tensor<100xi32>
      %at = arith.index_cast %bin : i32 to index
      penguin.store %one at [%at] : i32
    } combine (%old: i32, %new: i32) {
      %t = arith.addi %old, %new : i32
      penguin.yield %t : i32
    }
    ```
  }];
  let arguments = (ins Penguin_Tensor:$dest, DenseI64ArrayAttr:$extents, UnitAttr:$unique);
  let results = (outs Penguin_Tensor:$result);
  let regions = (region SizedRegion<1>:$body, MaxSizedRegion<1>:$combiner);
}

def Penguin_StoreOp : Penguin_Op<"store", [Terminator, HasParent<"UpdateOp">, AttrSizedOperandSegments]> {
  let summary = "End an update's body with the element to write, and its place";
  let description = [{
    The indices are as for `penguin.load`. Where the mask is false nothing is
    written, and the indices may be out of bounds.

    ```mlir
    penguin.store %v at [%i * 2 + 3, %j + %d] if %inside : f32
    ```
  }];
  let arguments = (ins Penguin_Scalar:$value, Variadic<Index>:$variables, Optional<I1>:$mask,
                       DenseI64ArrayAttr:$coefficients);
  let assemblyFormat = [{
    $value `at` custom<Indices>($variables, $coefficients) (`if` $mask^)? attr-dict `:` type($value)
  }];
}

def Penguin_ScanOp : Penguin_RegionOp<"scan"> {
  let summary = "Keep every partial result of a fold along one dimension";
  let description = [{
    An inclusive scan of one or more tensors of the same shape. The first
    element along `dimension` (the last, with `reverse`) is kept. Each later one
    is what the combiner makes of the result before it and the element itself.
    The combiner is as for `penguin.reduce`, and may be reassociated.

    ```mlir
    %r = penguin.scan %x along 1 : tensor<3x1000xf32> combine (%acc: f32, %next: f32) {
      %t = arith.addf %acc, %next : f32
      penguin.yield %t : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Penguin_Tensor>:$inputs, I64Attr:$dimension, UnitAttr:$reverse);
  let results = (outs Variadic<Penguin_Tensor>:$results);
  let regions = (region SizedRegion<1>:$combiner);
}

def Penguin_RecurrenceOp : Penguin_Op<"recurrence", [VerifiedInRust, AllTypesMatch<["gains", "inputs", "result"]>]> {
  let summary = "The states of a linear recurrence, as a local tensor";
  let description = [{
    In row-major order, each element is the one before it times its gain, plus
    its input. `start` comes before the first. The gains and the inputs are the
    two results of a nest in the same body, and are floats.

    ```mlir
    %h = penguin.nest (%row < 8, %t < 100) -> tensor<8x100xf32> {
      %steps:2 = penguin.nest (%s < 100) -> tensor<100xf32>, tensor<100xf32> {
        %gain = arith.constant 0.9 : f32
        %input = penguin.load %x[%row, %s] : tensor<8x100xf32>
        penguin.yield %gain, %input : f32, f32
      }
      %zero = arith.constant 0.0 : f32
      %states = penguin.recurrence %steps#0, %steps#1 from %zero : f32 -> tensor<100xf32>
      %state = penguin.load %states[%t] : tensor<100xf32>
      penguin.yield %state : f32
    }
    ```
  }];
  let arguments = (ins Penguin_Tensor:$gains, Penguin_Tensor:$inputs, AnyFloat:$start);
  let results = (outs Penguin_Tensor:$result);
  let assemblyFormat = "$gains `,` $inputs `from` $start attr-dict `:` type($start) `->` type($result)";
}

def Penguin_SortOp : Penguin_RegionOp<"sort"> {
  let summary = "Sort tensors together along one dimension, stably";
  let description = [{
    Applies one permutation to each row of all the inputs. The comparator takes
    two elements of the first input, two of the second, and so on, and yields
    whether the first of each pair goes before the second. Elements that compare
    equal keep their order.

    ```mlir
    %r:2 = penguin.sort %keys, %values along 0 : tensor<9xf32>, tensor<9xi32>
        by (%a: f32, %b: f32, %c: i32, %d: i32) {
      %less = arith.cmpf olt, %a, %b : f32
      penguin.yield %less : i1
    }
    ```
  }];
  let arguments = (ins Variadic<Penguin_Tensor>:$inputs, I64Attr:$dimension);
  let results = (outs Variadic<Penguin_Tensor>:$results);
  let regions = (region SizedRegion<1>:$comparator);
}

def Penguin_YieldOp :
    Penguin_Op<"yield", [Terminator, ParentOneOf<["NestOp", "ReduceOp", "UpdateOp", "ScanOp", "SortOp"]>]> {
  let summary = "End a body, a combiner or a comparator with its scalars";
  let description = [{
    ```mlir
    penguin.yield %value, %position : f32, i32
    ```
  }];
  let arguments = (ins Variadic<Penguin_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Penguin_EmptyOp : Penguin_Op<"empty"> {
  let summary = "A tensor whose contents are undefined";
  let description = [{
    The start of a chain of updates that writes every element, or an output of a
    scalar program. It is a value and not an allocation: `cse` merges two of one
    type, so each use that writes needs storage of its own.

    ```mlir
    %e = penguin.empty : tensor<4x8xf32>
    ```
  }];
  let results = (outs Penguin_Tensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Penguin_ReshapeOp : Penguin_Op<"reshape", [VerifiedInRust, FoldedInRust]> {
  let summary = "The same bytes, in another shape";
  let description = [{
    Keeps the elements in row-major order.

    ```mlir
    %r = penguin.reshape %x : tensor<6x4xf32> -> tensor<2x12xf32>
    ```
  }];
  let arguments = (ins Penguin_Tensor:$source);
  let results = (outs Penguin_Tensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def Penguin_CollectiveOp : Op<Penguin_Dialect, "collective", [VerifiedInRust]> {
  let summary = "Exchange tensors among groups of devices";
  let description = [{
    `kind` names the instruction that it becomes: `all_reduce`, `all_gather`,
    `reduce_scatter`, `all_to_all` or `collective_permute`. The two that combine
    take floats, and a `combiner` that is `add`, `maximum` or `minimum`. Each row
    of `groups` lists the devices of a group, or a sender and its receiver.

    Every tensor is a matrix, whose rows are exchanged each on its own. A permute
    takes one row. What a device gets is undefined if `groups` gives it nothing.

    ```mlir
    %r = penguin.collective "all_gather"(%x) {groups = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>}
        : (tensor<1x8xf32>) -> tensor<1x16xf32>
    ```

    It is an effect: devices pair their collectives up by the order in which they
    come to them. So none is dropped, and only `penguin-schedule-collectives`
    moves one past another.
  }];
  let arguments = (ins StrAttr:$kind, Variadic<Penguin_Tensor>:$inputs, I64ElementsAttr:$groups,
                       OptionalAttr<StrAttr>:$combiner);
  let results = (outs Variadic<Penguin_Tensor>:$results);
  let assemblyFormat = "$kind `` `(` $inputs `)` attr-dict `:` functional-type(operands, results)";
}

def Penguin_RankIdOp : Penguin_Op<"rank_id"> {
  let summary = "The number of this device, from 0";
  let description = [{
    ```mlir
    %id = penguin.rank_id : tensor<ui32>
    ```
  }];
  let results = (outs 0DTensorOf<[UI32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Penguin_ScalarCallOp :
    Penguin_Op<"scalar_call", [VerifiedInRust, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Run a scalar program";
  let description = [{
    The scalar fallback. The callee is a function in `scf`, `arith`, `math` and
    `memref` that returns nothing. It takes a memref for each of the `ins`, then
    one marked `penguin.out` for each of the `outs`. A memref has as many
    elements as its tensor, in any shape, and of the signless type. Each result
    is one of the `outs` after the callee has written it.

    ```mlir
    %r = penguin.scalar_call @divide ins(%a, %b : tensor<9xi32>, tensor<9xi32>) outs(%e : tensor<9xi32>)
    ```
  }];
  // The last operands, one for each result, are the `outs`.
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<Penguin_Tensor>:$tensors);
  let results = (outs Variadic<Penguin_Tensor>:$results);
  let hasCustomAssemblyFormat = 1;
}
