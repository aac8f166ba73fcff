// Ops that stand for a whole numerical algorithm. `hlo-decompose` spells each out.

include "HloAttributes.td"

class Hlo_BatchNormOp<string mnemonic, dag tensors> : Hlo_VerifiedOp<mnemonic, [SameOperandsAndResultElementType]> {
  let arguments = !con(tensors, (ins F32Attr:$epsilon, I64Attr:$feature_index));
}

def Hlo_BatchNormInferenceOp : Hlo_BatchNormOp<"batch_norm_inference",
    (ins Hlo_FloatTensor:$operand, Hlo_Tensor:$scale, Hlo_Tensor:$offset, Hlo_Tensor:$mean, Hlo_Tensor:$variance)> {
  let summary = "`(operand - mean) / sqrt(variance + epsilon) * scale + offset`, with one of each for a feature";
  let results = (outs Hlo_Tensor:$result);
}

def Hlo_BatchNormTrainingOp
    : Hlo_BatchNormOp<"batch_norm_training", (ins Hlo_FloatTensor:$operand, Hlo_Tensor:$scale, Hlo_Tensor:$offset)> {
  let summary = "`batch_norm_inference` with the mean and the biased variance of each feature, which it also gives";
  let results = (outs Hlo_Tensor:$output, Hlo_Tensor:$batch_mean, Hlo_Tensor:$batch_var);
}

def Hlo_BatchNormGradOp : Hlo_BatchNormOp<"batch_norm_grad",
    (ins Hlo_FloatTensor:$operand, Hlo_Tensor:$scale, Hlo_Tensor:$mean, Hlo_Tensor:$variance, Hlo_Tensor:$grad_output)> {
  let summary = "The gradients of `batch_norm_training`";
  let results = (outs Hlo_Tensor:$grad_operand, Hlo_Tensor:$grad_scale, Hlo_Tensor:$grad_offset);
}

def Hlo_CholeskyOp : Hlo_VerifiedOp<"cholesky", [Hlo_SameType]> {
  let summary = "The Cholesky factor of each matrix in the last two dimensions";
  let description = [{
    Reads and writes the upper triangle, or with `lower` the lower. The other triangle of the result is zero.
    The factor of a matrix that is not positive definite is all NaN.
  }];
  let arguments = (ins Hlo_InexactTensor:$a, OptionalAttr<BoolAttr>:$lower);
  let results = (outs Hlo_InexactTensor:$result);
  let assemblyFormat = "$a (`,` `lower` `=` $lower^)? attr-dict `:` custom<SharedType>(type($a), type($result))";
}

def Hlo_TriangularSolveOp : Hlo_VerifiedOp<"triangular_solve", [SameOperandsAndResultElementType]> {
  let summary = "Solve `a * x = b`, or without `left_side` `x * a = b`, for each triangular matrix `a`";
  let description = [{
    Reads the upper triangle of `a`, or with `lower` the lower, and then applies `transpose_a`.
    With `unit_diagonal`, the diagonal counts as ones and is not read.
  }];
  let arguments = (ins Hlo_InexactTensor:$a, Hlo_InexactTensor:$b, BoolAttr:$left_side, BoolAttr:$lower,
                       BoolAttr:$unit_diagonal, Hlo_TransposeAttr:$transpose_a);
  let results = (outs Hlo_InexactTensor:$result);
}

def Hlo_FftOp : Hlo_VerifiedOp<"fft"> {
  let summary = "The discrete Fourier transform over the last one to three dimensions";
  let description = [{
    The inverses divide by the length. `RFFT` takes floats and keeps the first `n / 2 + 1`
    frequencies of the last dimension, and `IRFFT` undoes that.

    ```mlir
    %y = stablehlo.fft %x, type = RFFT, length = [8] : (tensor<8xf32>) -> tensor<5xcomplex<f32>>
    ```
  }];
  let arguments = (ins Hlo_InexactTensor:$operand, Hlo_FftTypeAttr:$fft_type, DenseI64ArrayAttr:$fft_length);
  let results = (outs Hlo_InexactTensor:$result);
  let assemblyFormat = [{
    $operand `,` `type` `=` `` $fft_type `,` `length` `=` $fft_length attr-dict `:` functional-type(operands, results)
  }];
}

def Hlo_RngBitGeneratorOp : Hlo_VerifiedOp<"rng_bit_generator"> {
  let summary = "Random bits from a key and a counter, and the state to go on from";
  let description = [{ The bits are those of XLA on the CPU, where `DEFAULT` is `PHILOX`. }];
  let arguments = (ins Hlo_RngAlgorithmAttr:$rng_algorithm, Hlo_IntegerTensor:$initial_state);
  let results = (outs Hlo_IntegerTensor:$output_state, RankedTensorOf<[Hlo_Integer, AnyFloat]>:$output);
  let assemblyFormat = [{
    $initial_state `,` `algorithm` `=` `` $rng_algorithm attr-dict `:` functional-type(operands, results)
  }];
}

// Not pure, so that two of them are never merged.
def Hlo_RngOp : Hlo_Op<"rng", [VerifiedInRust]> {
  let summary = "Random numbers: uniform from `a` to below `b`, or normal with mean `a` and deviation `b`";
  let description = [{
    It gives new numbers each time that it runs. The seed of the run decides them all.
  }];
  let arguments = (ins Hlo_Tensor:$a, Hlo_Tensor:$b, Hlo_Extents:$shape, Hlo_RngDistributionAttr:$rng_distribution);
  let results = (outs RankedTensorOf<[AnyInteger, AnyFloat]>:$result);
  let assemblyFormat = [{
    $a `,` $b `,` $shape `,` `distribution` `=` `` $rng_distribution
    attr-dict `:` functional-type(operands, results)
  }];
}
