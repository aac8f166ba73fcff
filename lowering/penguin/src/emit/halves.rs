//! Multiplies an fp32 factor by a 16-bit one as two tf32 halves, which takes Tensor half as long.
//!
//! The gradient of fp32 logits is such a product. The halves have 22 of the factor's 24 bits, so this is only for a sum that
//! is rounded to 16 bits at once.
//!
//! Infinities come out as they would, unless they meet a value under 1e-33. The upper half is finite and a little short,
//! so both halves have the sign of the whole, and neither is zero.

use floe_isa::{AluOp, Column, DType, Space, TensorScalar, TensorTensor};

use super::tile::Tile;
use super::value::{Key, PIECE_DIMENSIONS, Value};
use super::{Emitter, Result};
use crate::heuristics::{FEWEST_USES_OF_HALVES, PIECE_ELEMENTS};
use crate::kernel::{Axis, NodeId};

/// The bits of an fp32 that a tf32 has.
const TF32_BITS: i64 = 0xffff_e000u32 as i32 as i64;
const JUST_UNDER_ONE: f32 = 1.0 - f32::EPSILON;
const GREATEST_TF32: f32 = f32::from_bits(0x7f7f_e000);

impl Emitter<'_> {
    /// Which of the `factors` of the matmul `node` is taken in halves, if either is.
    pub fn halved_side(&self, node: NodeId, factors: [Option<NodeId>; 2], summed: &[Axis]) -> Option<usize> {
        let factors = [factors[0]?, factors[1]?];
        let wide = match factors.map(|factor| self.graph[factor].dtype) {
            [DType::F32, DType::BF16 | DType::F16] => 0,
            [DType::BF16 | DType::F16, DType::F32] => 1,
            _ => return None,
        };
        let uses = self.block_points(self.graph[node].axes - self.graph[factors[wide]].axes);
        // A shorter sum may have copies elsewhere, which must agree with it.
        let is_long = matches!(summed, &[depth] if self.graph.extent(depth) > self.partitions());
        (self.facts.nodes[node.index()].is_narrowed && is_long && uses >= FEWEST_USES_OF_HALVES).then_some(wide)
    }

    /// The current block of the wide factor `node`, as its upper and its lower half.
    pub fn halves(&mut self, node: NodeId, depth: Axis) -> Result<[Tile; 2]> {
        self.derived(node, depth, &mut |emitter, whole, [upper, lower]| {
            let frame = emitter.frame(upper);
            let [held, bits] = [DType::F32, DType::I32].map(|dtype| Tile { dtype, ..upper.clone() });
            emitter.alu(AluOp::Multiply, &whole.into(), &Value::Constant(JUST_UNDER_ONE.into(), DType::F32), &held);
            let [held, bits, whole, upper, lower] =
                [&held, &bits, whole, upper, lower].map(|it| emitter.access(it, &frame));
            let raised = TensorScalar::new(held.clone(), held, AluOp::Maximum, Column::float(-GREATEST_TF32));
            emitter.push(raised.op1(AluOp::Minimum).operand1(Column::float(GREATEST_TF32)));
            emitter.push(TensorScalar::new(bits.clone(), bits, AluOp::BitwiseAnd, Column::integer(TF32_BITS)));
            emitter.push(TensorTensor::new(lower, whole, upper, AluOp::Subtract));
        })
    }

    /// The current block of the narrow factor `node`, as the halves of the other take it.
    pub fn partner(&mut self, node: NodeId, depth: Axis) -> Result<Tile> {
        let [wide] = self.derived(node, depth, &mut |emitter, narrow, [wide]| emitter.copy(&narrow.into(), wide))?;
        Ok(wide)
    }

    /// Tiles of tf32 that last as long as the factor `node` would. `make` writes each piece of them from that of the
    /// factor, which is on the chip whole only if it must be transposed.
    fn derived<const N: usize>(
        &mut self,
        node: NodeId,
        depth: Axis,
        make: &mut dyn FnMut(&mut Self, &Tile, &[Tile; N]),
    ) -> Result<[Tile; N]> {
        let keys: [Key; N] = std::array::from_fn(|half| Key::Half(node, depth, half as u8));
        if self.recall(keys[0]).is_none() {
            self.hoisted(self.home_of_factor(node, depth), |emitter| {
                let (axes, dtype) = (emitter.graph[node].axes, emitter.graph[node].dtype);
                let is_plain = emitter.natural_lanes(node, depth).is_none() && emitter.is_plain_load(node);
                let whole = (!is_plain).then(|| emitter.factor(node, dtype, depth)).transpose()?;
                emitter.with_lanes(depth, |emitter| {
                    let tiles = keys.map(|_| emitter.allocate(Space::Sbuf, DType::TF32, axes));
                    let pieces = emitter.pieces(axes, PIECE_ELEMENTS, PIECE_DIMENSIONS);
                    emitter.each_strip(&tiles[0], &mut |emitter| {
                        emitter.each(&pieces, &mut |emitter| {
                            let source = whole.clone().map_or_else(|| emitter.tile(node), Ok)?;
                            make(emitter, &source, &tiles);
                            Ok(())
                        })
                    })?;
                    keys.iter().zip(&tiles).for_each(|(&key, tile)| emitter.remember(key, tile));
                    Ok(())
                })
            })?;
        }
        Ok(keys.map(|key| self.recall(key).expect("they were made together")))
    }
}
