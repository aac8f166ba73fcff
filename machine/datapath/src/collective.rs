//! What a collective does to the memories of the devices in one group.

use anyhow::Result;
use floe_executable::Operand;
use floe_isa::{Collective, CollectiveKind, Space};

use crate::Datapath;
use crate::kernels::alu::Stage;

/// A device, and the collective that it has come to.
pub struct Member<'m, 'a> {
    pub device: usize,
    pub datapath: &'m mut Datapath<'a>,
    pub collective: Collective<'m, Operand>,
}

/// Runs the collectives of `members`, which come in the order of their group and differ only in their addresses.
pub fn exchange(members: &mut [Member]) -> Result<()> {
    let Collective { kind, srcs, groups, .. } = members[0].collective;
    // All is read before anything is written, since a result may take the place of a source.
    if let Some(op) = kind.combiner() {
        let combined = (0..srcs.len()).map(|operand| combine(members, operand, Stage::from(op)));
        for (operand, values) in combined.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            for (position, Member { datapath, collective, .. }) in members.iter_mut().enumerate() {
                let dst = &collective.dsts[operand];
                match kind {
                    CollectiveKind::AllReduce(_) => datapath.core(0).store(dst, &values)?,
                    _ => datapath.core(0).store(dst, &part(&values, rows(dst), position, groups.size))?,
                }
            }
        }
        return Ok(());
    }

    let read_all =
        |operand| members.iter_mut().map(|it| it.datapath.core(0).read(&it.collective.srcs[operand])).collect();
    let sent: Vec<Vec<Vec<u8>>> = (0..srcs.len()).map(read_all).collect::<Result<_>>()?;
    let devices: Vec<i64> = members.iter().map(|member| member.device as i64).collect();
    for (operand, sent) in sent.iter().enumerate() {
        for (position, Member { datapath, collective, .. }) in members.iter_mut().enumerate() {
            let dst = &collective.dsts[operand];
            let received = match kind {
                CollectiveKind::AllGather => side_by_side(sent, rows(dst)),
                CollectiveKind::AllToAll => sent.iter().flat_map(|data| part(data, 1, position, groups.size)).collect(),
                _ => {
                    let Some(pair) = groups.iter().find(|pair| pair[1] == devices[position]) else { continue };
                    sent[devices.iter().position(|&device| device == pair[0]).expect("a sender is a member")].clone()
                }
            };
            datapath.core(0).write(dst, &received)?;
        }
    }
    Ok(())
}

fn combine(members: &mut [Member], operand: usize, stage: Stage) -> Result<Vec<f32>> {
    let mut given = members.iter_mut().map(|it| it.datapath.core(0).values(&it.collective.srcs[operand]));
    let mut combined = given.next().expect("a group has a member")?.elements;
    for next in given {
        stage.with_each(&mut combined, &next?.elements);
    }
    Ok(combined)
}

/// Each partition of a tile is exchanged on its own.
fn rows(operand: &Operand) -> usize {
    if operand.space == Space::Hbm { 1 } else { operand.pattern.partitions() as usize }
}

/// The one at `position` of `count` equal parts of each row.
fn part<T: Copy>(data: &[T], rows: usize, position: usize, count: usize) -> Vec<T> {
    data.chunks(data.len() / rows / count).skip(position).step_by(count).collect::<Vec<_>>().concat()
}

/// Each row of the result is that row of all `tiles`.
fn side_by_side(tiles: &[Vec<u8>], rows: usize) -> Vec<u8> {
    let length = tiles[0].len() / rows;
    let pieces = (0..rows).flat_map(|row| tiles.iter().map(move |tile| &tile[row * length..][..length]));
    pieces.collect::<Vec<_>>().concat()
}
