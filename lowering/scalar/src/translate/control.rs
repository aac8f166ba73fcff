//! Loops and branches. A value that a region passes on becomes a move into the register of what receives it.

use floe_mlir::{Op, Result, Value};
use floe_penguin::PARALLEL;
use floe_scalar::{Binary, Conversion, Instruction, Predicate, Register};

use super::{Translator, constant_integer};

impl<'c> Translator<'c> {
    pub(super) fn for_loop(&mut self, op: Op<'c>) -> Result<()> {
        let (body, operands) = (op.body_block(), self.operands(op));
        let [lower, upper, step] = [operands[0], operands[1], operands[2]];
        let carried = self.define_all(body.arguments().skip(1))?;
        self.registers.extend(op.results().zip(carried.iter().copied()));
        self.assign(&carried, &operands[3..]);

        let index = self.define(body.argument(0))?;
        let unsigned = op.attribute("unsignedCmp").is_some();
        let bounds = [0, 1, 2].map(|number| constant_integer(op.operand(number)));
        let counted = match bounds {
            [Some(from), Some(to), Some(by)] if by > 0 && !unsigned && body.argument(0).ty().is_index() => {
                let trips = if from < to { to.abs_diff(from).div_ceil(by as u64) } else { 0 };
                let parallel = PARALLEL.is_on(op) && carried.is_empty();
                self.emit(Instruction::For { index, trips, parallel });
                if (from, by) != (0, 1) {
                    let scaled = self.scale_and_add(index, by, lower);
                    self.registers.insert(body.argument(0), scaled);
                }
                true
            }
            _ => {
                self.assign(&[index], &[lower]);
                self.emit(Instruction::Loop);
                let condition = self.compare(if unsigned { Predicate::Ult } else { Predicate::Slt }, index, upper);
                self.emit(Instruction::While { condition });
                false
            }
        };
        let yielded = self.block(body)?;
        self.assign(&carried, &yielded);
        if !counted {
            self.emit(Instruction::Binary { op: Binary::AddI, dst: index, lhs: index, rhs: step });
        }
        self.emit(Instruction::End);
        Ok(())
    }

    pub(super) fn while_loop(&mut self, op: Op<'c>) -> Result<()> {
        let (before, after) = (op.region(0).block(), op.region(1).block());
        let (tested, passed) = (self.define_all(before.arguments())?, self.define_all(after.arguments())?);
        self.registers.extend(op.results().zip(passed.iter().copied()));
        self.assign(&tested, &self.operands(op));

        self.emit(Instruction::Loop);
        let outcome = self.block(before)?;
        self.assign(&passed, &outcome[1..]);
        self.emit(Instruction::While { condition: outcome[0] });
        let yielded = self.block(after)?;
        self.assign(&tested, &yielded);
        self.emit(Instruction::End);
        Ok(())
    }

    pub(super) fn branch(&mut self, op: Op<'c>) -> Result<()> {
        let results = self.define_all(op.results())?;
        let openings = [Instruction::If { condition: self.register(op.operand(0)) }, Instruction::Else];
        for (opening, side) in openings.into_iter().zip(op.regions().filter_map(|region| region.first_block())) {
            self.emit(opening);
            let yielded = self.block(side)?;
            self.assign(&results, &yielded);
        }
        self.emit(Instruction::End);
        Ok(())
    }

    fn define_all(&mut self, values: impl Iterator<Item = Value<'c>>) -> Result<Vec<Register>> {
        values.map(|value| self.define(value)).collect()
    }

    /// Moves all the sources at once: one that is also a target is saved first.
    fn assign(&mut self, targets: &[Register], sources: &[Register]) {
        let mut moves: Vec<_> =
            targets.iter().copied().zip(sources.iter().copied()).filter(|(dst, src)| dst != src).collect();
        for (_, src) in moves.iter_mut().filter(|(_, src)| targets.contains(src)) {
            *src = self.convert(Conversion::Bits, *src, self.code.type_of(*src));
        }
        for (dst, src) in moves {
            self.emit(Instruction::Convert { conversion: Conversion::Bits, dst, src });
        }
    }
}
