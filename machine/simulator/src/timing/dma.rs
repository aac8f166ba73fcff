//! The DMA engines of one core. Each does its part of the transfers in the order in which they were issued.

use floe_isa::Target;
use floe_isa::cost::Transfer;

use super::Held;
use super::hbm::SharedHbm;
use crate::timeline::{Movement, SpanId};

pub struct DmaEngines(Vec<Held>);

impl DmaEngines {
    pub fn new(target: &Target) -> Self {
        Self(vec![Held::default(); target.dma.engines as usize])
    }

    /// Queues a transfer whose data can move from `ready` on. The engine that ends last speaks for it.
    pub(super) fn book(
        &mut self,
        transfer: &Transfer,
        ready: f64,
        id: SpanId,
        hbm: Option<&mut SharedHbm>,
    ) -> Movement {
        let mut last = Movement { begin: ready, end: ready, behind: None };
        for (number, engine) in (0..).zip(&mut self.0) {
            let duration = transfer.engine_ns(number);
            if duration > 0.0 {
                let begin = engine.until.max(ready);
                if begin + duration > last.end {
                    last = Movement { begin, end: begin + duration, behind: engine.by.filter(|_| begin > ready) };
                }
                *engine = Held { until: begin + duration, by: Some(id) };
            }
        }
        if let Some(hbm) = hbm {
            let delay = hbm.book(ready, last.begin..last.end, transfer.hbm_bytes as f64) - last.end;
            self.0.iter_mut().filter(|engine| engine.by == Some(id)).for_each(|engine| engine.until += delay);
            last.end += delay;
        }
        last
    }
}
