//! The dialect's own attributes as plain data.
//!
//! A dimension number is a `usize`. A negative one wraps to a huge one, which the verifiers refuse as out of range.

use floe_mlir::{Attribute, Op, Type, sys::MlirAttribute};

use crate::{
    Conv,
    chlo::{BroadcastCompareOp, RaggedDotOp},
    stablehlo::{
        CompareOp, DotGeneralOp, DynamicGatherOp, FftOp, GatherOp, RngBitGeneratorOp, RngOp, ScatterOp, SortOp,
        TriangularSolveOp,
    },
};

pub fn to_dims(numbers: Vec<i64>) -> Vec<usize> {
    numbers.into_iter().map(|number| number as usize).collect()
}

/// The dimensions below `rank` that are in none of the lists, in order.
pub fn other_dims(rank: usize, taken: &[&[usize]]) -> Vec<usize> {
    (0..rank).filter(|dim| taken.iter().all(|list| !list.contains(dim))).collect()
}

/// The relation that a `compare` tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Direction {
    const NAMES: [(Self, &str); 6] =
        [(Self::Eq, "EQ"), (Self::Ne, "NE"), (Self::Lt, "LT"), (Self::Le, "LE"), (Self::Gt, "GT"), (Self::Ge, "GE")];

    /// As it is written in the IR.
    pub fn name(self) -> &'static str {
        Self::NAMES.into_iter().find(|&(direction, _)| direction == self).expect("every direction is listed").1
    }

    /// The relation that holds with the operands exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            Self::Eq | Self::Ne => self,
        }
    }

    fn read(attribute: Attribute<'_>) -> Self {
        let written = case_name(attribute);
        Self::NAMES.into_iter().find(|&(_, name)| name == written).expect("every direction is listed").0
    }
}

impl CompareOp<'_> {
    pub fn direction(self) -> Direction {
        Direction::read(self.comparison_direction())
    }

    pub fn is_total_order(self) -> bool {
        self.compare_type().map(case_name) == Some("TOTALORDER")
    }
}

impl BroadcastCompareOp<'_> {
    pub fn direction(self) -> Direction {
        Direction::read(self.comparison_direction())
    }

    pub fn is_total_order(self) -> bool {
        self.compare_type().map(case_name) == Some("TOTALORDER")
    }
}

/// Whether `op` is a comparison in `WEAKORDER`.
pub fn is_weak_order(op: Op<'_>) -> bool {
    let is_comparison = CompareOp::cast(op).is_some() || BroadcastCompareOp::cast(op).is_some();
    is_comparison && op.attribute("compare_type").map(case_name) == Some("WEAKORDER")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FftKind {
    pub inverse: bool,
    /// Whether the signal is floats, and the spectrum only its first half.
    pub real: bool,
}

impl FftOp<'_> {
    pub fn kind(self) -> FftKind {
        let name = case_name(self.fft_type());
        FftKind { inverse: name.starts_with('I'), real: name.ends_with("RFFT") }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transposition {
    None,
    Plain,
    Conjugate,
}

impl TriangularSolveOp<'_> {
    pub fn transposition(self) -> Transposition {
        match case_name(self.transpose_a()) {
            "TRANSPOSE" => Transposition::Plain,
            "ADJOINT" => Transposition::Conjugate,
            _ => Transposition::None,
        }
    }
}

impl RngBitGeneratorOp<'_> {
    /// Otherwise it is Philox.
    pub fn is_threefry(self) -> bool {
        case_name(self.rng_algorithm()) == "THREE_FRY"
    }
}

impl RngOp<'_> {
    /// Otherwise it is uniform.
    pub fn is_normal(self) -> bool {
        case_name(self.rng_distribution()) == "NORMAL"
    }
}

/// The roles of the dimensions of one operand of a `dot_general`.
#[derive(Clone, Debug)]
pub struct DotSide {
    pub batching: Vec<usize>,
    pub contracting: Vec<usize>,
    pub free: Vec<usize>,
}

impl DotSide {
    pub fn new(rank: usize, batching: Vec<usize>, contracting: Vec<usize>) -> Self {
        Self { free: other_dims(rank, &[&batching, &contracting]), batching, contracting }
    }
}

impl<'c> DotGeneralOp<'c> {
    /// The types that its algorithm rounds the operands to, if it has one that multiplies them once.
    pub fn rounded_types(self) -> Option<[Type<'c>; 2]> {
        let algorithm = unpack(self.attribute("algorithm")?);
        let types = [algorithm.get("lhs")?.as_type()?, algorithm.get("rhs")?.as_type()?];
        algorithm.get("is_one_product")?.as_bool()?.then_some(types)
    }

    /// The left side, then the right.
    pub fn sides(self) -> [DotSide; 2] {
        let [lhs_batching, rhs_batching, lhs_contracting, rhs_contracting] = fields(self.dot_dimension_numbers());
        [
            DotSide::new(self.lhs().ty().rank(), lhs_batching, lhs_contracting),
            DotSide::new(self.rhs().ty().rank(), rhs_batching, rhs_contracting),
        ]
    }
}

/// The dimension numbers of a `ragged_dot`.
#[derive(Clone, Debug)]
pub struct Raggedness {
    /// As for `dot_general`. The right side's `free` leaves out `group_dims`.
    pub sides: [DotSide; 2],
    /// The one dimension of the left side that is cut into groups.
    pub ragged_dims: Vec<usize>,
    /// The dimension of the right side that has a slice for each group, if the ragged one is free.
    pub group_dims: Vec<usize>,
}

impl Raggedness {
    /// The dimensions of the left side that each set of group sizes belongs to, when there is more than one set.
    pub fn leading_dims(&self) -> Vec<usize> {
        let (left, ragged) = (&self.sides[0], self.ragged_dims[0]);
        let own = if left.free.contains(&ragged) { &left.free } else { &left.contracting };
        left.batching.iter().chain(own).copied().take_while(|&dim| dim != ragged).collect()
    }
}

impl RaggedDotOp<'_> {
    pub fn raggedness(self) -> Raggedness {
        let [lhs_batching, rhs_batching, lhs_contracting, rhs_contracting, ragged_dims, group_dims] =
            fields(self.ragged_dot_dimension_numbers());
        let left = DotSide::new(self.lhs().ty().rank(), lhs_batching, lhs_contracting);
        let mut right = DotSide::new(self.rhs().ty().rank(), rhs_batching, rhs_contracting);
        right.free.retain(|dim| !group_dims.contains(dim));
        Raggedness { sides: [left, right], ragged_dims, group_dims }
    }
}

/// Where each role is among the dimensions of a convolution's input, kernel or output.
#[derive(Clone, Debug)]
pub struct ConvLayout {
    /// The batch, or the kernel's output features.
    pub outer: usize,
    /// The features, or the kernel's input features.
    pub feature: usize,
    pub spatial: Vec<usize>,
}

impl Conv<'_> {
    /// Those of the input, the kernel and the output. Each is a permutation, which the parser checks.
    pub fn layouts(self) -> [ConvLayout; 3] {
        fields(self.attribute("dimension_numbers").expect("ODS requires the layouts")).map(|dims| ConvLayout {
            outer: dims[0],
            feature: dims[1],
            spatial: dims[2..].to_vec(),
        })
    }
}

/// The dimension numbers of a `gather` or a `scatter`, which mirror each other.
///
/// Three tensors take part: the *operand* that is indexed, the *indices*, and the *slices*, which are a gather's result
/// or a scatter's updates.
#[derive(Clone, Debug)]
pub struct Indexing {
    /// The dimensions of the slices that run over a window. The others run over the index vectors.
    pub window_dims: Vec<usize>,
    /// The dimensions of the operand in which a window is one element wide, and which the slices leave out.
    pub collapsed_dims: Vec<usize>,
    /// The dimensions of the operand that follow `indices_batching_dims`. The slices' windows leave them out too.
    pub operand_batching_dims: Vec<usize>,
    pub indices_batching_dims: Vec<usize>,
    /// The dimension of the operand that each entry of an index vector is a start in.
    pub index_map: Vec<usize>,
    /// The dimension of the indices that runs along a vector. Equal to their rank, each element is a vector.
    pub index_vector_dim: usize,
}

impl Indexing {
    fn read(attribute: Attribute<'_>) -> Self {
        let [window_dims, collapsed_dims, operand_batching_dims, indices_batching_dims, index_map, vector] =
            fields(attribute);
        let index_vector_dim = vector[0];
        Self { window_dims, collapsed_dims, operand_batching_dims, indices_batching_dims, index_map, index_vector_dim }
    }

    /// The dimension of the operand that each of `window_dims` runs along.
    pub fn operand_window_dims(&self, operand_rank: usize) -> Vec<usize> {
        other_dims(operand_rank, &[&self.collapsed_dims, &self.operand_batching_dims])
    }

    /// The size of a window along each dimension of the operand.
    pub fn window_shape(&self, operand_rank: usize, slices_shape: &[i64]) -> Vec<i64> {
        let mut shape = vec![1; operand_rank];
        for (dim, &from) in self.operand_window_dims(operand_rank).into_iter().zip(&self.window_dims) {
            shape[dim] = slices_shape[from];
        }
        shape
    }

    /// The dimensions of the indices that choose a vector.
    pub fn indices_outer_dims(&self, indices_rank: usize) -> Vec<usize> {
        other_dims(indices_rank, &[&[self.index_vector_dim]])
    }

    /// The dimension of the slices that follows each of [`Self::indices_outer_dims`].
    pub fn slices_outer_dims(&self, slices_rank: usize) -> Vec<usize> {
        other_dims(slices_rank, &[&self.window_dims])
    }
}

impl GatherOp<'_> {
    pub fn indexing(self) -> Indexing {
        Indexing::read(self.dimension_numbers())
    }
}

impl DynamicGatherOp<'_> {
    pub fn indexing(self) -> Indexing {
        Indexing::read(self.dimension_numbers())
    }
}

impl ScatterOp<'_> {
    pub fn indexing(self) -> Indexing {
        Indexing::read(self.scatter_dimension_numbers())
    }
}

impl SortOp<'_> {
    /// The dimension to sort along, counted from the front.
    pub fn sorted_dim(self) -> usize {
        let dimension = self.dimension().unwrap_or(-1);
        (if dimension < 0 { dimension + self.operand(0).ty().rank() as i64 } else { dimension }) as usize
    }
}

pub(crate) fn case_name(attribute: Attribute<'_>) -> &str {
    unpack(attribute).as_str().expect("ODS requires an enum")
}

fn fields<const N: usize>(attribute: Attribute<'_>) -> [Vec<usize>; N] {
    let lists = unpack(attribute).as_array().expect("ODS requires dimension numbers");
    std::array::from_fn(|index| to_dims(lists[index].as_ints().expect("each field is a list")))
}

#[allow(unsafe_code)]
pub(crate) fn unpack(attribute: Attribute<'_>) -> Attribute<'_> {
    unsafe extern "C" {
        fn floeHloUnpack(attribute: MlirAttribute) -> MlirAttribute;
    }
    // SAFETY: the function takes any live attribute, and gives one that the same context owns.
    unsafe { Attribute::from_raw(floeHloUnpack(attribute.raw())) }
}
