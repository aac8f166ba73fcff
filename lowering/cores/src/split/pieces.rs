//! Cuts the barrier after a kernel into pieces, so that the next kernel can load what was stored first while the last
//! is still being computed.
//!
//! The pieces stay together, and between them name every store. It is the schedulers that move the early ones up.

use floe_walrus::model::{Access, BufferId, Function, IndexId, Statement};

/// The share of a kernel's stores that is done at the end of each piece. Only the last few would be waited for.
const ENDS: [f64; 4] = [2.0 / 3.0, 5.0 / 6.0, 11.0 / 12.0, 1.0];
/// A kernel with more stores is so long that one barrier adds little.
const MOST_STORES: usize = 64;

/// The ranges of `tensor` for each piece. `calls` are the parts of a kernel, each with its arguments.
pub fn pieces<'a>(
    tensor: BufferId,
    calls: impl Iterator<Item = (&'a Function, &'a [BufferId])>,
) -> Option<Vec<Vec<Access>>> {
    let mut pieces = vec![Vec::new(); ENDS.len()];
    for (callee, arguments) in calls {
        let parameters = callee.parameters.iter().zip(arguments).filter(|(_, argument)| **argument == tensor);
        let mut walk =
            Walk { parameters: parameters.map(|(&own, _)| own).collect(), trips: Vec::new(), stores: Vec::new() };
        walk.body(&callee.body)?;
        let count = walk.stores.len() as f64;
        for (done, store) in (1..).zip(walk.stores) {
            let piece = ENDS.iter().position(|end| f64::from(done) <= (end * count).round())?;
            pieces[piece].push(Access { buffer: tensor, ..store });
        }
    }
    pieces.retain(|piece| !piece.is_empty());
    (pieces.len() > 1).then_some(pieces)
}

/// Lists the stores to some parameters, trip by trip.
struct Walk {
    parameters: Vec<BufferId>,
    trips: Vec<(IndexId, i64)>,
    stores: Vec<Access>,
}

impl Walk {
    /// `None` if there are too many, or if anything but a store at a known place touches those parameters.
    fn body(&mut self, body: &[Statement]) -> Option<()> {
        for statement in body {
            match statement {
                Statement::Alloc(_) => {}
                Statement::Instruction(instruction, _) => {
                    let operands = instruction.operands().into_iter();
                    for (access, role) in operands.filter(|(access, _)| self.parameters.contains(&access.buffer)) {
                        if role.reads() || instruction.indirection().is_some() || self.stores.len() == MOST_STORES {
                            return None;
                        }
                        let trip = |index| self.trips.iter().rfind(|open| open.0 == index).map_or(0, |open| open.1);
                        self.stores.push(Access::new(
                            access.buffer,
                            access.offset.evaluate(trip),
                            access.pattern.clone(),
                        ));
                    }
                }
                &Statement::For { index, trips, ref body, .. } => {
                    for trip in 0..trips {
                        let before = self.stores.len();
                        self.trips.push((index, trip as i64));
                        self.body(body)?;
                        self.trips.pop();
                        if self.stores.len() == before {
                            break;
                        }
                    }
                }
                _ => return None,
            }
        }
        Some(())
    }
}
