//! The groups and the channel of a collective, as plain data.

use floe_isa::{MeshAxis, mesh_groups};
use floe_mlir::{Attribute, Op, Result, bail, ensure};

use crate::attributes::unpack;

/// The groups of `op`, or its pairs, as they are written. Its channel says what the numbers count.
pub fn written_groups(op: Op<'_>) -> Result<Vec<Vec<i64>>> {
    let groups = op.attribute("replica_groups").or(op.attribute("source_target_pairs")).expect("it is a collective");
    let Some(listed) = groups.as_dense() else {
        let Some((sizes, order, axes)) = read_mesh(op, unpack(groups)) else {
            bail!(op, "names a mesh or an axis whose size the module does not give")
        };
        return mesh_groups(&sizes, &order, &axes).map_err(|fault| op.error(format_args!("has no groups: {fault}")));
    };
    let (ty, numbers) = (listed.ty(), listed.ints().expect("ODS requires integers"));
    ensure!(numbers.is_empty() || ty.rank() == 2, op, "needs its groups as the rows of a matrix, not as {ty}");
    let rows = numbers.chunks(ty.shape().pop().unwrap_or(0).max(1) as usize);
    // -1 pads a group to the length of the longest.
    Ok(rows.map(|row| row.iter().copied().filter(|&number| number != -1).collect()).collect())
}

/// The sizes of a mesh's axes, the order of its devices, and the axes along which `groups` lie.
fn read_mesh<'c>(op: Op<'c>, groups: Attribute<'c>) -> Option<(Vec<i64>, Vec<i64>, Vec<MeshAxis>)> {
    let mesh = groups.get("mesh")?;
    let mesh = unpack(match mesh.as_symbol() {
        Some(symbol) => op.lookup_symbol(symbol)?.attribute("stablehlo.mesh")?,
        None => mesh,
    });
    let axes: Vec<Attribute> = mesh.get("axes")?.as_array()?.into_iter().map(unpack).collect();
    let sizes = axes.iter().map(|axis| axis.get("size")?.as_int()).collect::<Option<_>>()?;
    let order = mesh.get("device_ids").map_or(Some(Vec::new()), Attribute::as_ints)?;
    let find = |named: Attribute<'c>| {
        let position = axes.iter().position(|axis| axis.get("name") == named.get("name"))?;
        let factor = named.get("sub_axis_info").and_then(|factor| unpack(factor).as_ints());
        Some(MeshAxis { position, factor: factor.and_then(|factor| Some((*factor.first()?, *factor.get(1)?))) })
    };
    Some((sizes, order, groups.get("axes")?.as_array()?.into_iter().map(unpack).map(find).collect::<Option<_>>()?))
}

pub fn has_channel(op: Op<'_>) -> bool {
    op.attribute("channel_handle").and_then(|channel| unpack(channel).as_int()).is_some_and(|number| number > 0)
}
