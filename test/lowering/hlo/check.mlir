// RUN: penguin-opt %s --hlo-check --split-input-file --verify-diagnostics

// One run reports every fault.
func.func @several(%x: tensor<4xf32>, %n: tensor<1xi32>) {
  // expected-error @+3 {{`stablehlo.dynamic_reshape` has a dynamic dimension: tensor<?xf32>}}
  // expected-note @+2 {{tiles and addresses are fixed}}
  // expected-note @+1 {{export one program per size}}
  stablehlo.dynamic_reshape %x, %n : (tensor<4xf32>, tensor<1xi32>) -> tensor<?xf32>
  // expected-error @+2 {{has elements of type tf32}}
  // expected-note @+1 {{convert to}}
  stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xtf32>
  // expected-error @+2 {{has elements of type i2}}
  // expected-note @+1 {{convert to}}
  stablehlo.iota dim = 0 : tensor<4xi2>
  // expected-error @+1 {{has a tensor of more than 2^48 elements}}
  stablehlo.iota dim = 0 : tensor<100000000x100000000xi8>
  // expected-error @+2 {{`stablehlo.uniform_quantize` is not supported}}
  // expected-note @+1 {{apply the scale and the zero point}}
  stablehlo.uniform_quantize %x : (tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.5>>
  // expected-error @+3 {{does not list the elements of its tensor<4xf32>}}
  // expected-note @+2 {{elided}}
  // expected-note @+1 {{print it in full}}
  stablehlo.constant dense_resource<__elided__> : tensor<4xf32>
  // expected-error @+1 {{`arith.addf` is not an op that Floe supports in an HLO program}}
  arith.addf %x, %x : tensor<4xf32>
  return
}

// -----

// expected-error @+2 {{`@in_a_tuple` has elements of type i2}}
// expected-note @+1 {{convert to}}
func.func @in_a_tuple(%t: tuple<tensor<i2>>) {
  return
}

// expected-error @+1 {{`@declared` has no body}}
func.func private @declared()

// expected-error @+1 {{`@scalar` has a value that is not a plain tensor: f32}}
func.func @scalar(%x: f32) {
  return
}

// -----

func.func @forth() {
  stablehlo.composite "my.op" {decomposition = @back} : () -> ()
  // expected-error @+1 {{has the decomposition `@missing`, but the module has no such function}}
  stablehlo.composite "my.op" {decomposition = @missing} : () -> ()
  return
}

func.func private @back() {
  // expected-error @+3 {{calls `@forth` recursively}}
  // expected-note @+2 {{there is no stack}}
  // expected-note @+1 {{`stablehlo.while` loop}}
  call @forth() : () -> ()
  return
}

// -----

!x = tensor<4xf32>

func.func @custom_calls(%x: !x, %z: tensor<complex<f32>>) {
  // expected-error @+2 {{calls `MyKernel`, which Floe does not know}}
  // expected-note @+1 {{floe list-operators}}
  stablehlo.custom_call @MyKernel(%x) : (!x) -> !x
  // expected-error @+2 {{calls `lapack_spotrf_ffi`}}
  // expected-note @+1 {{jax.export.export}}
  stablehlo.custom_call @lapack_spotrf_ffi(%x) : (!x) -> !x
  // expected-error @+1 {{to `AwsNeuronSoftmax` has the backend_config "1", which is not a dimension of tensor<4xf32>}}
  stablehlo.custom_call @AwsNeuronSoftmax(%x) {backend_config = "1"} : (!x) -> !x
  // expected-error @+1 {{to `AwsNeuronGelu` needs 1 operand, of floats}}
  stablehlo.custom_call @AwsNeuronGelu() : () -> !x
  // expected-error @+1 {{to `AwsNeuronRmsNorm` needs 3 operands}}
  stablehlo.custom_call @AwsNeuronRmsNorm(%x) : (!x) -> !x
  // expected-error @+1 {{to `AwsNeuronArgMax` cannot give elements of the types in (tensor<f32>)}}
  stablehlo.custom_call @AwsNeuronArgMax(%x) {backend_config = "0"} : (!x) -> tensor<f32>
  // expected-error @+1 {{to `AwsNeuronTopK` gives (tensor<4xf32>), but its operands give the shapes}}
  stablehlo.custom_call @AwsNeuronTopK(%x) {backend_config = "2"} : (!x) -> !x
  // expected-error @+1 {{to `Sharding` must give its operands back unchanged}}
  stablehlo.custom_call @Sharding(%x) : (!x) -> tensor<2xf32>
  // expected-error @+1 {{has no meaning for complex numbers}}
  stablehlo.remainder %z, %z : tensor<complex<f32>>
  return
}

// -----

!x = tensor<4xf32>

func.func @transfers(%x: !x, %token: !stablehlo.token) {
  // expected-error @+2 {{`stablehlo.outfeed` is not supported}}
  // expected-note @+1 {{pass the data as an input or an output}}
  "stablehlo.outfeed"(%x, %token) : (!x, !stablehlo.token) -> !stablehlo.token
  // expected-error @+1 {{must give its future to one `stablehlo.async_done`}}
  "stablehlo.async_start"(%x) ({ stablehlo.return %x : !x }) : (!x) -> !stablehlo.future<!x>
  return
}

// -----

func.func @manual(%x: tensor<4xf32>) {
  // expected-error @+3 {{gives each of several devices a part}}
  // expected-note @+2 {{partitioning needs jaxlib}}
  // expected-note @+1 {{floe.partition}}
  sdy.manual_computation(%x) in_shardings=[] out_shardings=[] manual_axes={"x"} (%part: tensor<2xf32>) {
    sdy.return
  } : (tensor<4xf32>) -> ()
  return
}

// -----

module attributes {mhlo.num_partitions = 8 : i32} {
  // expected-error @+4 {{the program is sharded over 8 devices, and has not been partitioned}}
  // expected-note @+3 {{partitioning needs jaxlib}}
  // expected-note @+2 {{with --devices 1}}
  // expected-note @+1 {{floe.partition}}
  func.func @sharded(%x: tensor<8xf32> {mhlo.sharding = "{devices=[8]<=[8]}"}) {
    return
  }
}
