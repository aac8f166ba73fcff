//! The dialect's own attributes as plain data.
//!
//! A dimension number is a `usize`. A negative one wraps to a huge one, which the verifiers refuse as out of range.

use floe_mlir::{Attribute, sys::MlirAttribute};

use crate::stablehlo::{CompareOp, ConvolutionOp, DotGeneralOp, GatherOp, ScatterOp, SortOp};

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

impl CompareOp<'_> {
    pub fn direction(self) -> Direction {
        match case_name(self.comparison_direction()) {
            "EQ" => Direction::Eq,
            "NE" => Direction::Ne,
            "LT" => Direction::Lt,
            "LE" => Direction::Le,
            "GT" => Direction::Gt,
            "GE" => Direction::Ge,
            other => unreachable!("ODS has no direction {other}"),
        }
    }

    pub fn is_total_order(self) -> bool {
        self.compare_type().map(case_name) == Some("TOTALORDER")
    }
}

/// The roles of the dimensions of one operand of a `dot_general`.
#[derive(Clone, Debug)]
pub struct DotSide {
    pub batching: Vec<usize>,
    pub contracting: Vec<usize>,
    pub free: Vec<usize>,
}

impl DotGeneralOp<'_> {
    /// The left side, then the right.
    pub fn sides(self) -> [DotSide; 2] {
        let [lhs_batching, rhs_batching, lhs_contracting, rhs_contracting] = fields(self.dot_dimension_numbers());
        [(self.lhs(), lhs_batching, lhs_contracting), (self.rhs(), rhs_batching, rhs_contracting)].map(
            |(operand, batching, contracting)| {
                let free = other_dims(operand.ty().rank(), &[&batching, &contracting]);
                DotSide { batching, contracting, free }
            },
        )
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

impl ConvolutionOp<'_> {
    /// Those of the input, the kernel and the output. Each is a permutation, which the parser checks.
    pub fn layouts(self) -> [ConvLayout; 3] {
        fields(self.dimension_numbers()).map(|dims| ConvLayout {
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
fn unpack(attribute: Attribute<'_>) -> Attribute<'_> {
    unsafe extern "C" {
        fn floeHloUnpack(attribute: MlirAttribute) -> MlirAttribute;
    }
    // SAFETY: the function takes any live attribute, and gives one that the same context owns.
    unsafe { Attribute::from_raw(floeHloUnpack(attribute.raw())) }
}
