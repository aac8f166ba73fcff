//! Divides a kernel's statements at a point in time, peeling the trips of the loops that hold that point.

use floe_walrus::model::{Function, IndexId, Statement};

use super::Halves;

/// How often `body` writes a parameter of `kernel`.
pub fn count_stores(kernel: &Function, body: &[Statement]) -> u64 {
    let stores = |statement: &Statement| match statement {
        Statement::Instruction(instruction, _) => {
            let operands = instruction.operands();
            operands.iter().any(|(access, role)| role.writes() && kernel.parameters.contains(&access.buffer)).into()
        }
        Statement::For { trips, body, .. } => trips.saturating_mul(count_stores(kernel, body)),
        _ => 0,
    };
    body.iter().map(stores).fold(0, u64::saturating_add)
}

/// All that runs until `stores` stores have, and all that runs afterwards. One after the other, they are the kernel.
pub fn cut(kernel: &Function, stores: u64) -> Halves {
    let mut cutter = Cutter { kernel, stores_left: stores, halves: Halves::default() };
    cutter.body(kernel.body.clone());
    cutter.halves
}

struct Cutter<'a> {
    kernel: &'a Function,
    stores_left: u64,
    halves: Halves,
}

impl Cutter<'_> {
    fn body(&mut self, body: Vec<Statement>) {
        for statement in body {
            let stores = count_stores(self.kernel, std::slice::from_ref(&statement));
            match statement {
                _ if self.stores_left == 0 => self.halves[1].push(statement),
                Statement::For { index, trips, body, location } if stores > self.stores_left => {
                    let from = |first: u64, trips| {
                        (trips > 0).then(|| Statement::For {
                            index,
                            trips,
                            body: advanced(&body, index, first),
                            location,
                        })
                    };
                    let mut done = self.stores_left / (stores / trips);
                    self.halves[0].extend(from(0, done));
                    self.stores_left %= stores / trips;
                    if self.stores_left > 0 {
                        let mut trip = advanced(&body, index, done);
                        for_each_offset(&mut trip, &mut |offset| offset.terms.retain(|&(term, _)| term != index));
                        self.body(trip);
                        done += 1;
                    }
                    self.halves[1].extend(from(done, trips - done));
                }
                _ => {
                    self.stores_left -= stores;
                    self.halves[0].push(statement);
                }
            }
        }
    }
}

/// `body` as it is `trips` trips later.
fn advanced(body: &[Statement], index: IndexId, trips: u64) -> Vec<Statement> {
    let mut body = body.to_vec();
    for_each_offset(&mut body, &mut |offset| {
        offset.constant = offset.evaluate(|term| if term == index { trips as i64 } else { 0 });
    });
    body
}

fn for_each_offset(body: &mut [Statement], change: &mut impl FnMut(&mut floe_walrus::model::Offset)) {
    for statement in body {
        if let Statement::Instruction(instruction, _) = statement {
            instruction.for_each_operand_mut(|_, access| change(&mut access.offset));
        }
        statement.bodies_mut().for_each(|nested| for_each_offset(nested, change));
    }
}
