//! The instructions that involve other devices, as calls of `nki.collectives`.

use floe_isa::{CollectiveKind, Instruction, Space};
use floe_walrus::model::Access;

use crate::operands::Scope;
use crate::python::{Python, list, tuple};

/// The `head` of a module, with the import that its `code` may need.
pub fn with_import(head: String, code: &str) -> String {
    const NEXT: &str = "import nki.isa";
    if code.contains(" ncc.") || code.contains("=ncc.") {
        head.replace(NEXT, &format!("import nki.collectives as ncc\n{NEXT}"))
    } else {
        head
    }
}

/// Writes `instruction`, and says so, if it is one of those.
pub fn write_call(python: &mut Python, instruction: &Instruction<Access>, scope: &Scope) -> bool {
    if let Instruction::RankId(id) = instruction {
        python.line(format!("nisa.register_store(dst={}, src=ncc.rank_id())", scope.view(&id.dst)));
        return true;
    }
    let Some(collective) = instruction.collective() else { return false };
    let views = |operands: &[Access]| list(operands.iter().map(|operand| scope.view(operand)));
    let mut arguments = vec![format!("srcs={}", views(collective.srcs)), format!("dsts={}", views(collective.dsts))];
    arguments.push(match collective.kind {
        CollectiveKind::Permute => format!("source_target_pairs={}", list(collective.groups.iter().map(tuple))),
        _ => format!("replica_group=ncc.ReplicaGroup({})", collective.groups),
    });
    if !matches!(collective.kind, CollectiveKind::AllReduce(_) | CollectiveKind::Permute) {
        // The first dimension of a tile is its partitions, which stay apart.
        let is_tile = scope.function[collective.srcs[0].buffer].space != Space::Hbm;
        arguments.push(format!("collective_dim={}", u8::from(is_tile)));
    }
    arguments.extend(collective.kind.combiner().map(|op| format!("op=nl.{}", op.name())));
    python.list(&format!("ncc.{}", collective.kind.mnemonic()), &arguments, "");
    true
}
