//! The part of a kernel's file that runs on the host: how the kernel must be launched, and `main`, which checks it.

use floe_isa::{DType, ElementType, Target};
use floe_mlir::{Op, Result};
use floe_module::{CallerType, RANDOM_KEY, Seen, Side};
use floe_walrus::model::{Function, Role};

use crate::python::{Python, tuple};
use crate::tensors::{Layout, type_name};

const TEMPLATE: &str = include_str!("host.py");
/// In the template, the lines around what stands for the rest of a kernel's file.
const STAND_INS: [&str; 2] = ["\n# The kernel comes here.\n", "# The kernel ends here.\n"];

#[derive(Clone, Copy)]
pub struct Launch {
    pub target: &'static Target,
    pub cores: usize,
}

impl Launch {
    /// Whether the target can be set up for another number of cores.
    fn can_go_wrong(self) -> bool {
        self.target.max_cores > 1
    }

    /// A kernel for one core that is launched on two runs twice, and a sum in HBM would then be wrong.
    pub fn write_assertion(self, python: &mut Python) {
        let cores = self.cores;
        if self.can_go_wrong() {
            let remedy = format!("launch it as kernel[{cores}], with NEURON_LOGICAL_NC_CONFIG={cores}");
            python.line(format!(r#"assert nl.num_programs() == {cores}, "{remedy}""#));
        }
    }
}

/// The docstring and the imports.
pub fn head(launch: Launch) -> String {
    let Launch { target, cores } = launch;
    let call = match cores {
        _ if !launch.can_go_wrong() => "Call it as `kernel(*inputs, *CONSTANTS)`.".to_owned(),
        1 => "It is for one core, so it needs NEURON_LOGICAL_NC_CONFIG=1. Call it as `kernel[1](*inputs, *CONSTANTS)`."
            .to_owned(),
        _ => format!(
            "It is for {cores} cores, so it needs NEURON_LOGICAL_NC_CONFIG={cores}, the default. \
             Call it as `kernel[{cores}](*inputs, *CONSTANTS)`."
        ),
    };
    let (_, imports) = parts()[0].split_once("\n\n").expect("the template has a docstring");
    let lines = [
        &format!(r#""""An NKI kernel for {}, written by Floe for NKI 0.6.0 (Neuron 2.32.0)."#, target.name),
        "\nIt has not been run on a device, nor through AWS's compiler.",
        &call,
        "`run(*inputs)` does that for NumPy arrays of the model's own types. To check it against saved results:",
        "\n    python THIS_FILE --inputs in.safetensors --expected out.safetensors\n\"\"\"\n",
        imports,
    ];
    lines.join("\n")
}

pub fn functions() -> &'static str {
    parts()[1]
}

fn parts() -> [&'static str; 2] {
    let [start, end] = STAND_INS.map(|line| TEMPLATE.split_once(line).expect("the template has the line"));
    [start.0, end.1]
}

/// The user's inputs and outputs.
#[derive(Default)]
pub struct Ports([Vec<Port>; 2]);

struct Port {
    /// NumPy's name for the model's type.
    dtype: &'static str,
    shape: Vec<u64>,
    carried: Layout,
}

impl Ports {
    /// Also gives the parameters that are pairs of words their 64-bit types back, so that they are passed as bytes.
    pub fn restore(module: Op<'_>, entry: &mut Function) -> Result<Self> {
        let mut ports = Self::default();
        for (side, role) in [(Side::Input, Role::Input), (Side::Output, Role::Output)] {
            let parameters: Vec<_> = entry.parameters.iter().copied().filter(|&id| entry[id].role == role).collect();
            let mut types: Vec<_> =
                parameters.iter().map(|&id| (entry[id].element, entry[id].shape.to_vec(), false)).collect();
            let seen = types.iter_mut().map(|(element, shape, complex)| Seen { element, shape, complex });
            CallerType::restore_all(module, side, &mut seen.collect::<Vec<_>>())?;
            for (id, (element, mut shape, is_complex)) in parameters.into_iter().zip(types) {
                if element.bytes() == 8 {
                    (entry[id].element, entry[id].shape) = (element, shape[..].into());
                }
                shape.truncate(shape.len() - usize::from(is_complex));
                let dtype = match (is_complex, element.bytes()) {
                    (false, _) => name_in_numpy(element),
                    (true, 8) => "complex128",
                    (true, _) => "complex64",
                };
                ports.0[side as usize].push(Port { dtype, shape, carried: Layout::of(&entry[id]) });
            }
        }
        if RANDOM_KEY.is_on(module) {
            ports.0[Side::Input as usize].pop();
        }
        Ok(ports)
    }
}

/// What the functions of the template read.
pub fn write_tables(python: &mut Python, Launch { target, cores }: Launch, ports: &Ports) {
    python.line(format!(r#"TARGET, CORES = "{}", {cores}"#, target.name));
    python.comment("The type and the shape of each tensor in the model, and then in the kernel.");
    for (name, ports) in ["INPUTS", "OUTPUTS"].into_iter().zip(&ports.0) {
        python.open(format!("{name} = ("));
        for Port { dtype, shape, carried } in ports {
            let (shape, own, own_shape) = (tuple(shape), name_in_numpy(carried.element), tuple(&carried.shape));
            python.line(format!(r#"("{dtype}", {shape}, "{own}", {own_shape}),"#));
        }
        python.close_bracket(")");
    }
}

/// That of `ml_dtypes`, where NumPy has none.
fn name_in_numpy(element: ElementType) -> &'static str {
    match element {
        ElementType::Native(DType::TF32) => "float32",
        ElementType::Native(_) => type_name(element).trim_start_matches("nl."),
        ElementType::Bool => "bool",
        ElementType::I4 => "int4",
        ElementType::U4 => "uint4",
        ElementType::I64 => "int64",
        ElementType::U64 => "uint64",
        ElementType::F64 => "float64",
        ElementType::F8E4M3FN => "float8_e4m3fn",
        ElementType::Small(format) => format.name_in_numpy(),
    }
}
