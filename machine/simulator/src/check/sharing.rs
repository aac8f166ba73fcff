//! The hardware that engines must not be on at the same time, even for different bytes: ports, and banks of PSUM.

use floe_isa::{Engine, Space, Target, contention::Ports};

use super::access::Access;
use super::order::{ActionId, Order};
use crate::machine::Issued;

/// Each engine's last use. An engine completes in order, so that stands for its earlier ones.
#[derive(Clone, Default)]
struct Users([Option<ActionId>; Engine::COUNT]);

impl Users {
    /// Fails with a use by one of `rivals` that may still be going on.
    fn enter(&mut self, action: ActionId, rivals: impl Fn(Engine) -> bool, order: &Order) -> Result<(), ActionId> {
        let engine = order.place(action).engine;
        self.0[engine as usize] = Some(action);
        let others = Engine::ALL.into_iter().filter(|&other| other != engine && rivals(other));
        others
            .filter_map(|other| self.0[other as usize])
            .find(|&other| !order.precedes(other, action))
            .map_or(Ok(()), Err)
    }
}

pub struct Sharing {
    target: &'static Target,
    sbuf_port: Users,
    psum_port: Users,
    banks: Vec<Users>,
}

impl Sharing {
    pub fn new(target: &'static Target) -> Self {
        let banks = vec![Users::default(); target.psum.banks as usize];
        Self { target, sbuf_port: Users::default(), psum_port: Users::default(), banks }
    }

    /// Fails with the other action, and the name of what they share.
    pub fn claim(
        &mut self,
        issued: &Issued,
        action: ActionId,
        accesses: &[Access],
        order: &Order,
    ) -> Result<(), (ActionId, String)> {
        let ports = Ports::of(&*issued.instruction, self.target);
        for (is_held, users, space) in
            [(ports.sbuf, &mut self.sbuf_port, Space::Sbuf), (ports.psum, &mut self.psum_port, Space::Psum)]
        {
            if is_held {
                users.enter(action, |_| true, order).map_err(|other| (other, format!("the shared port of {space}")))?;
            }
        }
        let rivals = |other| issued.place.engine == Engine::Tensor || other == Engine::Tensor;
        let bank_bytes = self.target.psum.bank_bytes;
        accesses.iter().filter(|access| access.operand.space == Space::Psum).try_for_each(|access| {
            access.try_for_each_run(&mut |bytes| {
                (bytes.start / bank_bytes..bytes.end.div_ceil(bank_bytes)).try_for_each(|bank| {
                    self.banks[bank as usize]
                        .enter(action, rivals, order)
                        .map_err(|other| (other, format!("bank {bank} of psum")))
                })
            })
        })
    }
}
