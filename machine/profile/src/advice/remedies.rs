//! Words each cost, and what would lower it.

use std::collections::BTreeSet;

use floe_executable::Tensor;
use floe_isa::{DType, ElementType};

use super::costs::{Cost, Evidence};
use super::provenance::Provenance;
use super::{Advice, Lever};
use crate::report::printable;
use crate::units::{bytes, counted, digits};
use crate::{OpProfile, Profile};

/// Work that is shorter than this many barriers gains little from a second core.
const BARRIERS_TO_REPAY: f64 = 6.0;
/// Nor does work that is under this many times its delays. It is a chain of short steps, and each would need a barrier.
const DELAYS_TO_OUTWEIGH: f64 = 4.0;
/// The ops by which a model itself cuts a tensor's rows.
const CUTTING: [&str; 6] = ["slice", "dynamic_slice", "dynamic_update_slice", "concatenate", "pad", "transpose"];
const LONGER_ROWS: &str = "Put what is indexed together on the last axes, so that each index moves more.";

type Remedy = Option<(Lever, String)>;

fn remedy(lever: Lever, text: impl Into<String>) -> Remedy {
    Some((lever, text.into()))
}

pub struct Adviser<'a> {
    pub profile: &'a Profile,
    pub provenance: &'a Provenance<'a>,
}

impl Adviser<'_> {
    pub fn advice(&self, op: &OpProfile, cost: Cost, evidence: &Evidence) -> Advice {
        let (finding, remedy) = self.explain(op, cost, evidence);
        let (lever, remedy) = remedy.unzip();
        Advice { critical_us: evidence.us, finding, lever, remedy }
    }

    /// For a program that leaves a core of its target unused.
    pub fn second_core(&self, op: &OpProfile, costs: &[(Cost, Evidence)]) -> Option<Advice> {
        use Cost::*;
        let target = self.provenance.timeline.target;
        let divides = |cost: &Cost| {
            matches!(cost, Fp32Matmuls | Matmuls | Transposes | Elementwise | ReadingInputs | WritingOutputs)
        };
        let us: f64 = costs.iter().filter(|(cost, _)| divides(cost)).map(|(_, evidence)| evidence.us).sum();
        let delays_us = costs.iter().find(|(cost, _)| *cost == Delays).map_or(0.0, |(_, evidence)| evidence.us);
        let is_worth_it =
            us * 1e3 > BARRIERS_TO_REPAY * target.stalls.core_barrier_ns && us > DELAYS_TO_OUTWEIGH * delays_us;
        (self.profile.cores < target.max_cores as usize && self.is_from_hlo(op) && is_worth_it).then(|| Advice {
            critical_us: us,
            finding: format!("All of it runs on one of the {} cores that {} has.", target.max_cores, target.name),
            lever: Some(Lever::Flag),
            remedy: Some(format!("Compile with `--lnc {}`.", target.max_cores)),
        })
    }

    fn explain(&self, op: &OpProfile, cost: Cost, evidence: &Evidence) -> (String, Remedy) {
        let (target, measure) = (self.provenance.timeline.target, evidence.measure());
        match cost {
            Cost::ScalarProgram => scalar_program(op),
            Cost::Sort => (
                "No instruction sorts, so a sort makes many passes over its rows.".into(),
                remedy(
                    Lever::Formula,
                    "If only the largest few are used, `argmax` or `top_k` finds them in far fewer.",
                ),
            ),
            Cost::Fp32Matmuls => self.fp32_matmuls(op),
            Cost::ThinMatmuls => (
                format!(
                    "Its matmuls use {:.0}% of Tensor's {1} x {1} array.",
                    100.0 * measure,
                    target.matmul.contraction
                ),
                remedy(
                    Lever::Size,
                    "A short axis takes as long as a full one, so give each product more rows or columns.",
                ),
            ),
            Cost::Matmuls => self.matmuls(op, evidence),
            Cost::Transposes => self.transposes(op, evidence),
            Cost::TableLoads => {
                (format!("Scalar has {} for its activations.", counted(op.table_loads, "table load")), None)
            }
            Cost::Emulation => self.emulation(evidence),
            Cost::IntegerProducts => self.integer_products(evidence),
            Cost::ExactIntegers => self.exact_integers(evidence),
            Cost::FewPartitions => (
                format!("Its elementwise work uses {measure:.0} of the {} partitions.", target.partitions),
                remedy(Lever::Size, "Rows lie side by side on the partitions, so more of them would take no longer."),
            ),
            Cost::Elementwise => (
                "Its elementwise work and reductions keep an engine busy.".into(),
                remedy(Lever::Formula, "Only fewer operations or fewer elements would help.")
                    .filter(|_| !op.is_product()),
            ),
            Cost::Spills => (
                format!("Its live tiles do not fit in SBUF, so {} go to HBM and back.", bytes(op.spill_bytes)),
                if self.is_from_hlo(op) {
                    remedy(Lever::Flag, "`floe tune` tries the other allocators and fusions.")
                } else {
                    remedy(Lever::Size, "Use smaller tiles, or keep fewer alive at once.")
                },
            ),
            Cost::CopyToOutput => self.copy_to_output(op, evidence),
            Cost::ShortRuns => self.short_runs(op, evidence),
            Cost::RowDescriptors => (
                "GpSimd generates a descriptor for each row that it gathers or scatters.".into(),
                remedy(Lever::Layout, LONGER_ROWS),
            ),
            Cost::ShortGatheredRows => (
                format!(
                    "It gathers or scatters rows{} of only {measure:.0} B, at under half of DMA's rate.",
                    self.of_inputs(evidence)
                ),
                remedy(Lever::Layout, LONGER_ROWS)
                    .filter(|_| !self.all_inputs(evidence, |input| input.shape.len() < 2)),
            ),
            Cost::ReadingInputs => self.reading(op, evidence),
            Cost::WritingOutputs => {
                let outputs = &self.provenance.executable().outputs;
                let tensors = evidence.tensors();
                let names = listed(tensors.iter().map(|&output| printable(&outputs[output].name)));
                let is_wide = tensors.iter().all(|&output| is_fp32(&outputs[output]));
                let narrower = remedy(Lever::Type, "Returned as bfloat16, it would be half the bytes.");
                (format!("It writes {names} to HBM."), narrower.filter(|_| is_wide))
            }
            Cost::BetweenKernels => {
                let dtype = evidence.dtype().map_or(String::new(), |dtype| format!(" in {dtype}"));
                let why =
                    remedy(Lever::Flag, "`floe compile --remarks` says why its neighbours are not fused with it.");
                (
                    format!("It passes tensors{dtype} to or from other kernels through HBM."),
                    why.filter(|_| self.is_from_hlo(op)),
                )
            }
            Cost::OtherTransfers => ("It waits for its transfers to move their data.".into(), None),
            Cost::Descriptors => {
                let flag = remedy(Lever::Flag, "`-O0` makes them static, which takes HBM, and `floe tune` tries that.");
                ("An engine generates the descriptors of its transfers.".into(), flag.filter(|_| self.is_from_hlo(op)))
            }
            Cost::OtherIssues => ("An engine issues its transfers, one by one.".into(), None),
            Cost::Control => ("It waits at branches, barriers and loads of registers.".into(), None),
            Cost::Collectives => ("It waits for data from other devices, with no other work to do.".into(), None),
            Cost::Delays => self.delays(),
        }
    }

    /// Only then do the flags of a compile and donation bear on it.
    fn is_from_hlo(&self, op: &OpProfile) -> bool {
        self.provenance.executable().least_work.is_some() && !op.is_of_a_kernel()
    }

    fn fp32_matmuls(&self, op: &OpProfile) -> (String, Remedy) {
        // The flag casts the model's own matmuls, and not those that Floe makes of other ops.
        let has_own = self.provenance.executable().least_work.is_some_and(|work| work.flops[2] > 0);
        let flag = if has_own { ", or compile with `--auto-cast matmult`" } else { "" };
        let finding = "Its matmuls are in fp32, which takes Tensor four times as long as 16 bits.";
        let is_complex =
            op.primitive() == "fft" || self.provenance.executable().inputs.iter().any(|input| input.complex);
        (finding.into(), remedy(Lever::Type, format!("Give it bfloat16 operands{flag}.")).filter(|_| !is_complex))
    }

    fn matmuls(&self, op: &OpProfile, evidence: &Evidence) -> (String, Remedy) {
        let share = op.matmul_peak_us * self.profile.cores as f64 / op.busy_us.tensor;
        let finding = format!("Its matmuls reach {:.0}% of their peak rate while Tensor works on it.", 100.0 * share);
        let is_16_bits = evidence.dtype().is_some_and(|dtype| dtype.bytes() == 2);
        let can_double = self.provenance.timeline.target.features.double_row && is_16_bits;
        let fp8 = remedy(Lever::Type, "Two operands in float8_e5m2 or float8_e4m3 have twice that peak.");
        (finding, fp8.filter(|_| can_double))
    }

    fn transposes(&self, op: &OpProfile, evidence: &Evidence) -> (String, Remedy) {
        let (inputs, has_matmuls) = (self.inputs(evidence), op.matmul_flops > op.transpose_flops);
        let why = if has_matmuls { ", since Tensor cannot sum along the last axis" } else { "" };
        if evidence.tensors().is_empty() {
            return (format!("It transposes on the chip what it has computed{why}."), None);
        }
        let them = if evidence.tensors().len() == 1 { "it" } else { "them" };
        let text = if evidence.tensors().iter().any(|&input| self.provenance.is_multiplied_as_stored[input]) {
            format!("A matmul needs {them} in this order too, so pass both orders.")
        } else if has_matmuls {
            format!("Store {them} with the summed axis before the last.")
        } else {
            format!("Store {them} in the order of use.")
        };
        (format!("It transposes {inputs} on the chip{why}."), remedy(Lever::Layout, text))
    }

    fn integer_products(&self, evidence: &Evidence) -> (String, Remedy) {
        let inputs = self.inputs(evidence);
        let finding =
            format!("Tensor has no integers, so other engines convert {inputs} and add up exact partial products.");
        let are_bytes = self.all_inputs(evidence, |input| input.element.dtype().is_some_and(|it| it.bytes() == 1));
        let or_bytes = if are_bytes { "" } else { ", or else int8 if the values fit" };
        (finding, remedy(Lever::Type, format!("Use floats if the sums need not be exact{or_bytes}.")))
    }

    /// Integers that the model is not given, such as a generator's, are not the user's to narrow.
    fn exact_integers(&self, evidence: &Evidence) -> (String, Remedy) {
        let are_given = self.all_inputs(evidence, |input| {
            input.element.dtype().is_some_and(DType::is_wide_integer) && input.shape.iter().product::<u64>() > 2
        });
        let narrower = remedy(Lever::Type, "Where the values fit floats or 16 bits, those types run on Vector.");
        ("Only GpSimd is exact on 32-bit integers, and it is slow.".into(), narrower.filter(|_| are_given))
    }

    /// Runs that only Floe's own tiles have cut short say nothing of the model's layout.
    fn short_runs(&self, op: &OpProfile, evidence: &Evidence) -> (String, Remedy) {
        let (run, inputs) = (evidence.measure(), self.of_inputs(evidence));
        let finding = format!("Its transfers{inputs} move runs of only {run:.0} B, at under half of DMA's rate.");
        let row_bytes = |input: &Tensor| input.bytes() / input.shape.iter().rev().skip(1).product::<u64>().max(1);
        let remedy = if CUTTING.contains(&op.primitive()) {
            remedy(Lever::Layout, "Keep the last axis long and whole, and slice or transpose the others.")
        } else if self.all_inputs(evidence, |input| input.shape.len() > 1 && row_bytes(input) as f64 <= 2.0 * run) {
            remedy(Lever::Layout, "The last axis is that short, so put a longer one last.")
        } else {
            None
        };
        (finding, remedy)
    }

    /// Whether `evidence` is about inputs, and `holds` of each.
    fn all_inputs(&self, evidence: &Evidence, holds: impl Fn(&Tensor) -> bool) -> bool {
        let (inputs, tensors) = (&self.provenance.executable().inputs, evidence.tensors());
        !tensors.is_empty() && tensors.iter().all(|&input| holds(&inputs[input]))
    }

    fn emulation(&self, evidence: &Evidence) -> (String, Remedy) {
        let element = self.provenance.executable().inputs[evidence.tensors()[0]].element;
        let native = match element {
            ElementType::I64 | ElementType::U64 => "32-bit integers",
            ElementType::I4 | ElementType::U4 => "8-bit integers",
            ElementType::F64 => "float32",
            _ => "float8_e5m2, float8_e4m3 or int8",
        };
        let finding = format!("The engines lack {element}, so work on {} takes extra passes.", self.inputs(evidence));
        (finding, remedy(Lever::Type, format!("They read {native} directly.")))
    }

    fn copy_to_output(&self, op: &OpProfile, evidence: &Evidence) -> (String, Remedy) {
        let (executable, inputs) = (self.provenance.executable(), self.inputs(evidence));
        let first = evidence.tensors()[0];
        let is_donated = executable.unused_donations.contains(&(first as u32)) || self.provenance.is_overwritten(first);
        if is_donated {
            return (format!("It copies {inputs} whole, since no output can take the place of that donation."), None);
        }
        let donation = remedy(Lever::Donation, "Donate it, with `donate_argnums`, so that the output takes its place.");
        (format!("It copies {inputs} whole to an output."), donation.filter(|_| self.is_from_hlo(op)))
    }

    fn reading(&self, op: &OpProfile, evidence: &Evidence) -> (String, Remedy) {
        let (inputs, tensors) = (&self.provenance.executable().inputs, evidence.tensors());
        let size: u64 = tensors.iter().map(|&input| inputs[input].bytes()).sum();
        let read: u64 = tensors.iter().map(|&input| self.provenance.bytes_read[input]).sum();
        let times = read as f64 / size as f64;
        let again = if times >= 1.5 { format!(", {} times over", digits(times)) } else { String::new() };
        let finding = format!("It reads {} from HBM{again}.", self.inputs(evidence));
        if self.all_inputs(evidence, is_fp32) {
            return (finding, remedy(Lever::Type, "Stored as bfloat16, that would be half the bytes."));
        }
        // Tensor has time to spare only if the matmuls are few for their bytes.
        let has_idle_tensor = op.matmul_peak_us > 0.0 && op.matmul_peak_us < evidence.us / 2.0;
        let batch = remedy(
            Lever::Size,
            "Its matmuls take less time than that. If these are weights, a larger batch would share them.",
        );
        (finding, batch.filter(|_| has_idle_tensor))
    }

    fn delays(&self) -> (String, Remedy) {
        let Profile { latency_us, launch_us, stored_instructions, executed_instructions, .. } = *self.profile;
        let text = if latency_us < launch_us {
            "The whole program is shorter than its launch, so give each call more to do."
        } else if executed_instructions > 2 * stored_instructions {
            "Larger steps would hide them, as would fewer and larger trips of its loop."
        } else {
            "Larger tensors would hide them behind other work."
        };
        ("It waits out the fixed delays between steps that depend on each other.".into(), remedy(Lever::Size, text))
    }

    /// The inputs that `evidence` is about, under the model's names where it has them.
    fn inputs(&self, evidence: &Evidence) -> String {
        let executable = self.provenance.executable();
        let name = |input: usize| {
            let Tensor { name, element, shape, complex, .. } = &executable.inputs[input];
            let (kind, shape) = (if *complex { "complex " } else { "" }, &shape[..shape.len() - usize::from(*complex)]);
            let own = executable.model_names.get(input).filter(|own| !own.is_empty());
            format!("`{}` ({kind}{element}{shape:?})", printable(own.unwrap_or(name)))
        };
        listed(evidence.tensors().into_iter().map(name))
    }

    fn of_inputs(&self, evidence: &Evidence) -> String {
        if evidence.tensors().is_empty() { String::new() } else { format!(" of {}", self.inputs(evidence)) }
    }
}

fn scalar_program(op: &OpProfile) -> (String, Remedy) {
    let joined = |texts: &BTreeSet<String>| Vec::from_iter(texts.iter().cloned()).join("; ");
    let (reasons, remedies) = (joined(&op.fallback_reasons), joined(&op.fallback_remedies));
    let why = if reasons.is_empty() { String::new() } else { format!(": {reasons}") };
    let mut letters = remedies.chars();
    let sentence = letters.next().map(|first| format!("{}{}.", first.to_uppercase(), letters.as_str()));
    (format!("It runs as a scalar program, which is slow{why}."), sentence.map(|text| (Lever::Fallback, text)))
}

fn is_fp32(tensor: &Tensor) -> bool {
    tensor.element == DType::F32.into() && !tensor.complex
}

/// The first two by name, or else the first and a count.
fn listed(names: impl Iterator<Item = String>) -> String {
    match &Vec::from_iter(names)[..] {
        [] => "tensors".into(),
        [only] => only.clone(),
        [first, second] => format!("{first} and {second}"),
        [first, others @ ..] => format!("{first} and {} others", others.len()),
    }
}
