//! What each of XLA's opcodes becomes. Most have a StableHLO op that takes the same operands, flattened.

use anyhow::{Context, Result, bail, ensure};
use floe_import::{array, list};
use itertools::Itertools;

use crate::{
    messages::{Instruction, Shape},
    syntax::{Op, Value},
    writer::{Operand, Writer},
};

/// The opcodes whose StableHLO op has the same name, with underscores.
#[rustfmt::skip]
const STABLEHLO: &[&str] = &[
    "abs", "add", "and", "atan2", "batch-norm-grad", "batch-norm-inference", "batch-norm-training", "bitcast-convert",
    "cbrt", "ceil", "cholesky", "clamp", "complex", "concatenate", "convert", "convolution", "cosine",
    "count-leading-zeros", "divide", "dynamic-slice", "dynamic-update-slice", "exp2", "exponential",
    "exponential-minus-one", "fft", "floor", "fma", "gather", "get-dimension-size", "imag", "iota", "is-finite", "log",
    "log-plus-one", "log2", "logistic", "map", "maximum", "minimum", "multiply", "negate", "not", "or", "pad",
    "partition-id", "popcnt", "power", "real", "reduce", "reduce-precision", "reduce-window", "remainder", "replica-id",
    "reshape", "reverse", "rng-bit-generator", "round-nearest-afz", "round-nearest-even", "rsqrt", "scatter", "select",
    "select-and-scatter", "shift-left", "shift-right-arithmetic", "shift-right-logical", "sign", "sine", "slice",
    "sort", "sqrt", "subtract", "tan", "tanh", "transpose", "triangular-solve", "xor",
];

const CHLO: &[&str] = &["acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "mulhi", "sinh"];

const LIST_OPERATORS: &str = "`floe list-operators` lists the ops that it has";

impl<'m> Writer<'m> {
    /// Writes an instruction that is not a parameter, and gives its values.
    pub fn instruction(&mut self, instruction: &'m Instruction, operands: &[&Operand<'m>]) -> Result<Vec<Value>> {
        let first = || operands.first().context("an instruction lacks its operand");
        // This comes first because a tuple may hold thousands of values, and has one of these for each.
        if instruction.opcode == "get-tuple-element" {
            let Operand { instruction: tuple, values } = first()?;
            return Ok(values[tuple.shape.locate(&[instruction.tuple_index])?].to_vec());
        }
        let values = operands.iter().flat_map(|operand| operand.values.iter().cloned()).collect_vec();
        let mut callees = self.callees(instruction)?;
        let name = match instruction.opcode.as_str() {
            "" => bail!("an instruction has no opcode"),
            "tuple" | "copy" | "domain" | "after-all" => return Ok(values),
            "add-dependency" => return Ok(first()?.values.clone()),
            "call" | "fusion" => return self.call(callees.first().context("a call has no callee")?, values),
            "constant" => return self.constant(instruction),
            "conditional" => return self.conditional(instruction, operands),
            "bitcast" => return self.bitcast(instruction, first()?),
            "rng" => return self.rng(instruction, values),
            "custom-call" => return self.custom_call(instruction, values),
            _ if instruction.is_collective() || instruction.is_asynchronous() => {
                return self.across_devices(instruction, operands);
            }
            "infeed" | "outfeed" | "send" | "recv" | "send-done" | "recv-done" => {
                let help = "pass the data as an input or an output of the model";
                return self.refuse(instruction, "transfers data while the program runs, which Floe lacks", help);
            }
            "compare" => {
                let attributes = instruction.comparison(first()?.instruction.shape.element()?)?;
                let op = Op { attributes, ..Op::new("stablehlo.compare", values) };
                return Ok(self.emit(&op, instruction.shape.flatten()?));
            }
            "topk" if !instruction.largest => {
                let help = "take the largest of the negated elements, or sort and slice";
                return self.refuse(instruction, "asks for the smallest elements, which Floe lacks", help);
            }
            "topk" => "chlo.top_k".to_owned(),
            "broadcast" => "stablehlo.broadcast_in_dim".to_owned(),
            "dot" => "stablehlo.dot_general".to_owned(),
            "opt-barrier" => "stablehlo.optimization_barrier".to_owned(),
            "while" => {
                // XLA lists the body before the condition.
                callees.reverse();
                "stablehlo.while".to_owned()
            }
            opcode if STABLEHLO.contains(&opcode) => format!("stablehlo.{}", opcode.replace('-', "_")),
            opcode if CHLO.contains(&opcode) => format!("chlo.{opcode}"),
            _ => return self.refuse(instruction, "is not an HLO op that Floe supports", LIST_OPERATORS),
        };
        let regions = callees.into_iter().map(|callee| self.region(callee)).try_collect()?;
        let op = Op { name, operands: values, attributes: instruction.attributes()?, regions };
        Ok(self.emit(&op, instruction.shape.flatten()?))
    }

    fn constant(&mut self, instruction: &Instruction) -> Result<Vec<Value>> {
        let Some(literal) = &instruction.literal else {
            return self.refuse(instruction, "was saved without its elements", "export the model with its constants");
        };
        let mut values = Vec::new();
        for array in literal.flatten() {
            let Some(dense) = array.to_dense()? else {
                let why = format!("has elements of type {}, which Floe does not support", array.shape.element()?);
                return self.refuse(instruction, &why, "store the constant in a wider type");
            };
            values
                .extend(self.emit(&Op::new("stablehlo.constant", vec![]).with("value", dense), array.shape.flatten()?));
        }
        Ok(values)
    }

    /// The first operand chooses the branch, and each of the others is the argument of one.
    fn conditional(&mut self, instruction: &Instruction, operands: &[&Operand<'m>]) -> Result<Vec<Value>> {
        let branches = self.callees(instruction)?;
        ensure!(operands.len() == branches.len() + 1, "a conditional needs an argument for each branch");
        let choice = operands[0];
        let name = if choice.instruction.shape.element()? == "i1" { "stablehlo.if" } else { "stablehlo.case" };
        let mut op = Op::new(name, choice.values.clone());
        for (branch, argument) in branches.into_iter().zip(&operands[1..]) {
            op.regions.push(self.region_on(branch, argument.values.clone())?);
        }
        Ok(self.emit(&op, instruction.shape.flatten()?))
    }

    /// The same bytes under another shape and layout: put the dimensions in the order of memory, reshape, and undo it.
    fn bitcast(&mut self, instruction: &Instruction, operand: &Operand<'m>) -> Result<Vec<Value>> {
        let (from, to) = (&operand.instruction.shape, &instruction.shape);
        let count = |shape: &Shape| shape.dimensions.iter().try_fold(1i64, |count, &size| count.checked_mul(size));
        if count(from) != count(to) || [from, to].iter().any(|shape| !shape.layout.tiles.is_empty()) {
            let help = "export the model before XLA optimises it";
            return self.refuse(instruction, "changes the size of its elements or a tiling, which Floe lacks", help);
        }
        let retyped = Shape { element_type: to.element_type, ..from.clone() };
        let mut values = operand.values.clone();
        if from.element_type != to.element_type {
            values = self.emit(&Op::new("stablehlo.bitcast_convert", values), retyped.flatten()?);
        }
        let transpose =
            |values, order: &[usize]| Op::new("stablehlo.transpose", values).with("permutation", array("i64", order));
        let (from_order, to_order) = (from.memory_order()?, to.memory_order()?);
        let back = (0..to_order.len()).sorted_by_key(|&position| to_order[position]).collect_vec();
        let stored = self.emit(&transpose(values, &from_order), vec![retyped.transposed(from_order)?]);
        let reshaped = self.emit(&Op::new("stablehlo.reshape", stored), vec![to.transposed(to_order)?]);
        Ok(self.emit(&transpose(reshaped, &back), to.flatten()?))
    }

    /// StableHLO takes the shape as a last operand.
    fn rng(&mut self, instruction: &Instruction, mut operands: Vec<Value>) -> Result<Vec<Value>> {
        let Shape { dimensions, .. } = &instruction.shape;
        let ty = format!("tensor<{}xi64>", dimensions.len());
        let shape =
            Op::new("stablehlo.constant", vec![]).with("value", format!("dense<[{}]> : {ty}", list(dimensions)));
        operands.extend(self.emit(&shape, vec![ty]));
        let op = Op { attributes: instruction.attributes()?, ..Op::new("stablehlo.rng", operands) };
        Ok(self.emit(&op, instruction.shape.flatten()?))
    }

    fn custom_call(&mut self, instruction: &Instruction, operands: Vec<Value>) -> Result<Vec<Value>> {
        let attributes = instruction.custom_call_attributes(&self.module.payloads)?;
        Ok(self.emit(&Op { attributes, ..Op::new("stablehlo.custom_call", operands) }, instruction.shape.flatten()?))
    }
}
