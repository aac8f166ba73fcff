//! The custom calls that Floe knows, and the operands, results and settings that each must have.

use floe_hlo::part_of;
use floe_mlir::{Attribute, Error, FuncOp, Op, Result, Type, Value, bail, ensure};
use itertools::Itertools;

use super::{formulas, jacobi::Eigh, resize::Resize};
use crate::{
    order_host_calls::HostCall,
    tensor::{Combiner, Tensor},
};

/// What a call computes. A dimension counts from the front.
#[derive(Clone, Copy)]
pub enum Meaning<'c> {
    Identity,
    /// It gives nothing, and nothing can tell whether it ran.
    Sink,
    /// An elementwise function of floats, computed in at least `f32`.
    Activation(for<'t> fn(Tensor<'t>) -> Tensor<'t>),
    /// The unary op of `chlo` with this name.
    Special(&'static str),
    Softmax {
        dim: usize,
    },
    SoftmaxBackward {
        dim: usize,
    },
    RmsNorm {
        dim: usize,
    },
    IndexOfExtreme {
        dim: usize,
        combiner: Combiner,
    },
    TopK {
        k: i64,
    },
    ApproxTopK {
        dim: usize,
        comparator: FuncOp<'c>,
    },
    Resize(Resize),
    Qr,
    ProductOfReflections,
    Eigh(Eigh),
}

/// Where a layer starts or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Start,
    End,
}

const MARKERS: [(&str, Marker); 6] = [
    ("AwsNeuronModuleMarkerStart-Forward", Marker::Start),
    ("AwsNeuronModuleMarkerStart-Backward", Marker::Start),
    ("NeuronBoundaryMarker-Start", Marker::Start),
    ("AwsNeuronModuleMarkerEnd-Forward", Marker::End),
    ("AwsNeuronModuleMarkerEnd-Backward", Marker::End),
    ("NeuronBoundaryMarker-End", Marker::End),
];

/// Hints about placement, layout and sharding.
const HINTS: [&str; 8] = [
    "AwsNeuronLNCShardingConstraint",
    "AwsNeuronTransferWithStaticRing",
    "LayoutConstraint",
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
    "Sharding",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
];

/// Exporters that cannot print `chlo` call these as `mhlo.NAME`, or wrap them in a composite called `chlo.NAME`.
const SPECIALS: [&str; 9] = ["acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh", "tan"];

type Reader = for<'c> fn(Call<'c>) -> Result<Meaning<'c>>;

const COMPUTATIONS: [(&str, Reader); 25] = [
    ("AwsNeuronErf", |call| call.activation(|x| x.unary("chlo.erf"))),
    ("AwsNeuronGelu", |call| call.activation(formulas::gelu)),
    ("AwsNeuronGeluApprxTanh", |call| call.activation(formulas::gelu_by_tanh)),
    ("AwsNeuronGeluBackward", |call| call.activation(formulas::gelu_slope)),
    ("AwsNeuronSilu", |call| call.activation(formulas::silu)),
    ("AwsNeuronSiluBackward", |call| call.activation(formulas::silu_slope)),
    ("AwsNeuronSoftmax", |call| call.floats(1).and_then(|()| Ok(Meaning::Softmax { dim: call.dim()? }))),
    ("AwsNeuronSoftmaxBackward", |call| {
        call.floats(2).and_then(|()| Ok(Meaning::SoftmaxBackward { dim: call.dim()? }))
    }),
    ("AwsNeuronRmsNorm", |call| call.rms_norm()),
    ("AwsNeuronArgMax", |call| call.index_of_extreme(Combiner::Max)),
    ("AwsNeuronArgMin", |call| call.index_of_extreme(Combiner::Min)),
    ("AwsNeuronTopK", |call| call.top_k()),
    ("TopK", |call| call.top_k()),
    ("mhlo.topk", |call| call.top_k()),
    ("ApproxTopK", |call| call.approx_top_k()),
    ("cpu_digamma_ffi", |call| call.activation(formulas::digamma)),
    ("cpu_lgamma_ffi", |call| call.floats(1).map(|()| Meaning::Special("lgamma"))),
    ("ResizeNearest", |call| call.resize(false, false)),
    ("ResizeNearestGrad", |call| call.resize(false, true)),
    ("ResizeBilinear", |call| call.resize(true, false)),
    ("ResizeBilinearGrad", |call| call.resize(true, true)),
    ("dce_sink", |call| call.gives_exactly(&[]).map(|()| Meaning::Sink)),
    ("Qr", |call| call.qr()),
    ("ProductOfElementaryHouseholderReflectors", |call| call.product_of_reflections()),
    ("Eigh", |call| call.eigh()),
];

/// The names of all custom calls that Floe knows.
pub fn target_names() -> impl Iterator<Item = String> {
    let plain = COMPUTATIONS.map(|(name, _)| name).into_iter().chain(MARKERS.map(|(name, _)| name)).chain(HINTS);
    let plain = plain.chain([HostCall::TARGET, floe_walrus::Embedded::CUSTOM_CALL]);
    plain.map(str::to_owned).chain(SPECIALS.map(|name| format!("mhlo.{name}")))
}

pub fn marker(target: &str) -> Option<Marker> {
    MARKERS.into_iter().find(|&(name, _)| name == target).map(|(_, marker)| marker)
}

impl<'c> Meaning<'c> {
    /// Reads a custom call or a composite, and checks that it fits its name.
    pub fn read(op: Op<'c>, name: &'c str) -> Result<Self> {
        let call = Call { op, name };
        let short = name.strip_prefix("mhlo.").or(name.strip_prefix("chlo."));
        if marker(name).is_some() || HINTS.contains(&name) {
            call.identity()
        } else if let Some(special) = SPECIALS.into_iter().find(|&special| Some(special) == short) {
            call.floats(1).map(|()| Self::Special(special))
        } else if name == "chlo.top_k" {
            call.top_k()
        } else if let Some((_, read)) = COMPUTATIONS.into_iter().find(|&(known, _)| known == name) {
            read(call)
        } else {
            // Only these become what Floe knows on another platform.
            let routines = ["potrf", "trsm", "geqrf", "orgqr", "ungqr", "syevd", "heevd", "gesdd"];
            let help = if routines.iter().any(|routine| name.contains(routine)) {
                "this calls a library of the exporting machine; export with \
                 `jax.export.export(jax.jit(f), platforms=[\"tpu\"])(*inputs).serialize()`"
            } else {
                "write it in plain ops; `floe list-operators` lists the custom calls that Floe knows"
            };
            Err(op.error(format_args!("calls `{name}`, which Floe does not know")).help(help))
        }
    }
}

#[derive(Clone, Copy)]
struct Call<'c> {
    op: Op<'c>,
    name: &'c str,
}

impl<'c> Call<'c> {
    fn error(self, message: String) -> Error {
        self.op.error(format_args!("to `{}` {message}", self.name))
    }

    /// The types of the operands, which must be `N` tensors.
    fn operands<const N: usize>(self) -> Result<[Type<'c>; N]> {
        let types = self.op.operands().map(Value::ty).filter(|ty| is_plain(*ty)).collect_array();
        match types {
            Some(types) if self.op.operand_count() == N => Ok(types),
            _ => bail!(self, "needs {N} {}, of real numbers", if N == 1 { "operand" } else { "operands" }),
        }
    }

    /// The types of the results, or of the members of the only one.
    fn results(self) -> Vec<Type<'c>> {
        let types = self.op.results().map(Value::ty).collect_vec();
        types.iter().exactly_one().ok().and_then(|only| only.as_tuple()).unwrap_or(types)
    }

    /// Checks the shapes of the results, and that `fits` holds of their types.
    fn gives<const N: usize>(self, shapes: [&[i64]; N], fits: impl FnOnce([Type<'c>; N]) -> bool) -> Result<()> {
        let results = self.results();
        let shaped = results.iter().all(|&ty| is_plain(ty)) && results.iter().map(|ty| ty.shape()).eq(shapes);
        let listed = results.iter().format(", ");
        ensure!(shaped, self, "gives ({listed}), but its operands give the shapes {shapes:?}");
        let elements = results.iter().map(|ty| ty.element()).collect_array().expect("there is a type for each shape");
        ensure!(fits(elements), self, "cannot give elements of the types in ({listed})");
        Ok(())
    }

    /// `backend_config`, without the quotes that some frameworks add.
    fn config(self) -> &'c str {
        self.op.attribute("backend_config").and_then(Attribute::as_str).unwrap_or_default().trim_matches(['"', ' '])
    }

    /// The dimension of the first operand that the config names. The default is the last.
    fn dim(self) -> Result<usize> {
        let (ty, config) = (self.op.operand(0).ty(), self.config());
        let rank = ty.rank() as i64;
        match if config.is_empty() { Ok(-1) } else { config.parse() } {
            Ok(dim) if (-rank..rank).contains(&dim) => Ok(dim.rem_euclid(rank) as usize),
            _ => bail!(self, "has the backend_config \"{config}\", which is not a dimension of {ty}"),
        }
    }

    fn identity(self) -> Result<Meaning<'c>> {
        let operands = self.op.operands().map(Value::ty).collect_vec();
        let same = self.results() == operands || self.op.results().map(Value::ty).eq(operands);
        ensure!(same, self, "must give its operands back unchanged");
        Ok(Meaning::Identity)
    }

    /// Checks for `count` operands and one result, all floats of one shape.
    fn floats(self, count: usize) -> Result<()> {
        let types = self.op.operands().map(Value::ty).collect_vec();
        let fits = types.len() == count && types.iter().all(|ty| ty.element().is_float() && *ty == types[0]);
        let needed =
            if count == 1 { "1 operand, of floats".into() } else { format!("{count} operands of one float type") };
        ensure!(fits, self, "needs {needed}");
        self.gives([&types[0].shape()], |[element]| element.is_float())
    }

    fn activation(self, formula: for<'t> fn(Tensor<'t>) -> Tensor<'t>) -> Result<Meaning<'c>> {
        self.floats(1).map(|()| Meaning::Activation(formula))
    }

    fn rms_norm(self) -> Result<Meaning<'c>> {
        let ([x, weight, epsilon], dim) = (self.operands()?, self.dim()?);
        let size = x.shape()[dim];
        let fits = x.element().is_float() && weight.element_count() == size && epsilon.element_count() == 1;
        ensure!(fits, self, "needs floats, {size} weights and one epsilon, but has {x}, {weight} and {epsilon}");
        self.gives([&x.shape()], |[element]| element.is_float()).map(|()| Meaning::RmsNorm { dim })
    }

    fn index_of_extreme(self, combiner: Combiner) -> Result<Meaning<'c>> {
        let ([x], dim) = (self.operands()?, self.dim()?);
        let mut shape = x.shape();
        if self.results().first().is_some_and(|result| result.rank() == x.rank()) {
            shape[dim] = 1;
        } else {
            shape.remove(dim);
        }
        self.gives([&shape], |[index]| index.is_integer()).map(|()| Meaning::IndexOfExtreme { dim, combiner })
    }

    fn top_k(self) -> Result<Meaning<'c>> {
        let [x] = self.operands()?;
        let settings = ["mhlo.attributes", "composite_attributes"].into_iter().find_map(|name| self.op.attribute(name));
        let largest = settings.and_then(|settings| settings.get("largest")?.as_bool());
        ensure!(largest != Some(false), self, "asks for the least elements, but Floe gives only the greatest");
        let found = || self.results().first().and_then(|values| values.shape().pop());
        let (k, mut shape) = (self.config().parse().ok().or_else(found).unwrap_or(0), x.shape());
        ensure!(shape.pop().is_some_and(|last| (0..=last).contains(&k)), self, "cannot take {k} elements from {x}");
        shape.push(k);
        self.gives([&shape; 2], |[value, index]| value == x.element() && index.is_integer())
            .map(|()| Meaning::TopK { k })
    }

    fn approx_top_k(self) -> Result<Meaning<'c>> {
        let [x, indices, _, _] = self.operands()?;
        let setting = self.op.attribute("mhlo.backend_config").and_then(|config| config.get("reduction_dim")?.as_int());
        let dim = setting.map(|dim| dim as usize).filter(|&dim| dim < x.rank() && x.shape() == indices.shape());
        let Some(dim) = dim else { bail!(self, "needs a `reduction_dim` that {x} and {indices} share") };
        let mut shape = x.shape();
        shape[dim] = self.results().first().and_then(|ty| ty.shape().get(dim).copied()).unwrap_or(0).min(shape[dim]);
        self.gives([&shape; 2], |elements| elements == [x.element(), indices.element()])?;

        let scalar = |element| Type::tensor(&[], element);
        let takes = [x, x, indices, indices].map(|ty| scalar(ty.element())).to_vec();
        let signature = (takes, vec![scalar(Type::integer(x.context(), 1))]);
        let called = self.op.attribute("called_computations").and_then(Attribute::as_array).unwrap_or_default();
        match called.first().and_then(|name| FuncOp::cast(self.op.lookup_symbol(name.as_symbol()?)?)) {
            Some(comparator) if comparator.signature() == signature => Ok(Meaning::ApproxTopK { dim, comparator }),
            _ => bail!(self, "needs a comparator of two values and two indices"),
        }
    }

    /// The first of `count` operands, which is a batch of matrices of real or complex floats, and its rows and columns.
    fn matrices(self, count: usize) -> Result<(Type<'c>, i64, i64)> {
        let first = self.op.operands().next().map(Value::ty).filter(|_| self.op.operand_count() == count);
        if let Some(ty) = first.filter(|&ty| ty.is_tensor() && part_of(ty).element().is_float())
            && let [.., rows, columns] = ty.shape()[..]
        {
            return Ok((ty, rows, columns));
        }
        bail!(
            self,
            "needs {count} {}, the first a batch of matrices of floats",
            if count == 1 { "operand" } else { "operands" }
        )
    }

    fn gives_exactly(self, wanted: &[Type<'c>]) -> Result<()> {
        let (results, list) = (self.results(), |types: &[Type]| types.iter().join(", "));
        ensure!(results == wanted, self, "gives ({}), but its operands give ({})", list(&results), list(wanted));
        Ok(())
    }

    fn qr(self) -> Result<Meaning<'c>> {
        let (a, rows, columns) = self.matrices(1)?;
        self.gives_exactly(&[a, vectors_beside(a, rows.min(columns))]).map(|()| Meaning::Qr)
    }

    fn product_of_reflections(self) -> Result<Meaning<'c>> {
        let ((a, rows, columns), taus) = (self.matrices(2)?, self.op.operand(1).ty());
        let count = if taus.is_tensor() { taus.shape().pop().unwrap_or(0) } else { 0 };
        let fits = count <= columns && columns <= rows && taus == vectors_beside(a, count);
        ensure!(fits, self, "needs no more scales than columns, and no more columns than rows, but has {a} and {taus}");
        self.gives_exactly(&[a]).map(|()| Meaning::ProductOfReflections)
    }

    fn eigh(self) -> Result<Meaning<'c>> {
        let (a, rows, columns) = self.matrices(1)?;
        ensure!(rows == columns, self, "needs square matrices, but has {a}");
        // A limit on the sweeps and a tolerance follow. Floe always goes on to the precision of the type.
        let Some((lower @ ("0" | "1"), sorted @ ("0" | "1"))) = self.config().split(',').next_tuple() else {
            bail!(
                self,
                "needs a backend_config that starts with a 0 or 1 for `lower` and one for `sort`, as \"1,1\" does"
            )
        };
        let eigh = Eigh { lower: lower == "1", sorted: sorted == "1" };
        self.gives_exactly(&[a, part_of(vectors_beside(a, rows))]).map(|()| Meaning::Eigh(eigh))
    }

    fn resize(self, bilinear: bool, gradient: bool) -> Result<Meaning<'c>> {
        let ([x], result) = (self.operands()?, self.results().first().map(|ty| ty.shape()).unwrap_or_default());
        let (&[batch, 1..=i64::MAX, 1..=i64::MAX, features], &[_, height, width, _]) = (&x.shape()[..], &result[..])
        else {
            bail!(self, "needs images with the dimensions batch, height, width and features, but has {x}")
        };
        self.gives([&[batch, height, width, features]], |[element]| element == x.element())?;
        let &[corners @ (b'0' | b'1'), centres @ (b'0' | b'1')] = self.config().as_bytes() else {
            bail!(self, "needs a 0 or 1 for align_corners and one for half_pixel_centers as its backend_config")
        };
        Ok(Meaning::Resize(Resize { bilinear, gradient, align_corners: corners == b'1', half_pixel: centres == b'1' }))
    }
}

/// A vector of `length` for each matrix of a batch.
fn vectors_beside(matrices: Type<'_>, length: i64) -> Type<'_> {
    Type::tensor(&[&matrices.shape()[..matrices.rank() - 2], &[length]].concat(), matrices.element())
}

fn is_plain(ty: Type<'_>) -> bool {
    ty.is_tensor() && ty.element().bit_width().is_some()
}
