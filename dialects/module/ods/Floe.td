// The floe dialect: attributes that hold at every level. `src/` declares each.

include "mlir/IR/OpBase.td"

def Floe_Dialect : Dialect {
  let name = "floe";
  let cppNamespace = "::floe";
  let summary = "The attributes of a module and of its functions";
  let description = [{
    This dialect has no ops. Its attributes say what a module is compiled for and how it is called, and every lowering
    keeps them. Their values are builtin attributes, so that stock tools read them. Any other name that starts with
    `floe.` is an error.

    | On the module | Value | Without it |
    |---|---|---|
    | `floe.target` | `"trn1"` or `"trn2"` | That of `--target`, or else trn1 |
    | `floe.cores` | How many of the target's cores the program uses | All |
    | `floe.devices` | How many devices run the program | That of `--devices`, or else as many as the module declares or names |
    | `floe.sharded` | None. The module came from HLO whose shardings are not yet partitioned | Its own annotations say |
    | `floe.replicated_inputs` | The positions of the inputs that are the same on every device | Any may differ |
    | `floe.dge_levels` | An array of the names of DGE levels | The target's defaults |
    | `floe.input_names` | What the model calls each input, or `""` | They are only `input0` and so on |
    | `floe.complex_inputs`, `floe.complex_outputs` | The positions of the tensors that a caller sees as complex | None is |
    | `floe.e4m3fn_inputs`, `floe.e4m3fn_outputs` | The positions of the bytes that a caller sees as `f8E4M3FN` | None is |
    | `floe.small_float_inputs`, `floe.small_float_outputs` | For each other small float, such as `f8e3m4`, the positions of its bytes | None is |
    | `floe.host_token` | None. The last output only keeps the calls of the host | All outputs are the caller's |
    | `floe.random_key` | None. The last input is the key of a run's random numbers | All inputs are the caller's |

    A function may have `opt_level`, which is `"default_level"`, `"skip_loop_level_transformations"`,
    `"skip_middle_end"` or `"skip_allocators"`.
  }];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
}
