//! `hlo-split-complex`: replaces each complex tensor by two of floats, its real and its imaginary parts.
//!
//! It runs after `hlo-decompose`, which builds Fourier transforms and linear algebra from complex ops. A complex input
//! or output of the program keeps its bytes: it becomes one tensor of floats with a last dimension of 2, and the module
//! attributes `floe.complex_inputs` and `floe.complex_outputs` list which ones those are.

mod functions;
mod inverses;
mod number;

use floe_hlo::{element_bytes, is_complex, part_of, stablehlo::AnyOp};
use floe_mlir::{Attribute, Builder, Dense, FuncOp, Op, Options, Pass, Result, Type, Value};
use floe_module::CallerType;
use itertools::Itertools;

use self::number::Complex;
use crate::{
    regions::is_elementwise,
    split::{Parts, Split, change_boundary, moves_elements, record_boundary},
    tensor::{Tensor, values},
};

pub static PASS: Pass = Pass::on_module("hlo-split-complex", "Replace complex tensors by pairs of real ones", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    if let Ok(entry) = FuncOp::entry(module) {
        record_boundary(entry, CallerType::Complex, is_complex);
        interleave_boundary(entry);
    }
    Split { parts, compute }.run(module)
}

fn interleave_boundary(entry: FuncOp<'_>) {
    change_boundary(
        entry,
        |ty| is_complex(ty).then(|| Type::tensor(&[ty.shape(), vec![2]].concat(), part_of(ty).element())),
        |pairs, ty| {
            let [real, imaginary] = [0, 1].map(|part| pairs.slice(ty.rank(), part..part + 1).squeeze(ty.rank()));
            real.complex(imaginary)
        },
        |whole| Tensor::stack(&[whole.real(), whole.imag()], whole.rank()),
    );
}

fn parts(ty: Type<'_>) -> Option<Vec<Type<'_>>> {
    is_complex(ty).then(|| vec![part_of(ty); 2])
}

fn compute<'c>(op: Op<'c>, parts: &Parts<'c>) -> Result<Option<Vec<Value<'c>>>> {
    use AnyOp::*;
    let b = Builder::before(op);
    let operands = parts.of_operands(op);
    let result = || part_of(op.result(0).ty());
    let parts = match AnyOp::cast(op) {
        Some(Constant(constant)) => split_constant(b, constant.value()).to_vec(),
        Some(Iota(iota)) => {
            let real = Tensor::iota(b, result(), iota.iota_dimension() as usize);
            vec![real, real.like(0.0)]
        }
        _ if moves_elements(op) => {
            // An operand that is not complex, such as an index, serves both parts.
            let part = |index: usize| operands.iter().map(|parts| parts[index % parts.len()]).collect_vec();
            [0, 1].map(|index| Tensor::copy_op(op, &part(index), result())).to_vec()
        }
        Some(Convolution(_) | DotGeneral(_)) => product(op, &operands[0], &operands[1]),
        _ if is_elementwise(op) => functions::elementwise(op, &operands)?,
        _ => return Ok(None),
    };
    Ok(Some(values(&parts)))
}

fn split_constant<'c>(b: Builder<'c>, value: Attribute<'c>) -> [Tensor<'c>; 2] {
    let ty = part_of(value.ty().expect("a constant has a type"));
    let width = ty.element().byte_width().expect("the parts are floats");
    let numbers = element_bytes(value).expect("`hlo-check` refuses elided constants").chunks(width);
    [0, 1].map(|part| {
        let bytes = numbers.clone().skip(part).step_by(2).flatten().copied().collect_vec();
        Tensor::constant(b, Dense::new(ty, &bytes))
    })
}

/// Either factor may be real, and so have one part.
fn product<'c>(op: Op<'c>, left: &[Tensor<'c>], right: &[Tensor<'c>]) -> Vec<Tensor<'c>> {
    let ty = part_of(op.result(0).ty());
    let term = |i: usize, j: usize| Some(Tensor::copy_op(op, &[*left.get(i)?, *right.get(j)?], ty));
    let first = term(0, 0).expect("each factor has a real part");
    let re = term(1, 1).map_or(first, |second| first - second);
    let im = [term(0, 1), term(1, 0)].into_iter().flatten().reduce(|sum, term| sum + term);
    Complex { re, im: im.unwrap_or_else(|| re.like(0.0)) }.parts()
}
