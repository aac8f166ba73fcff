//! Groups of devices, and shardings as far as they tell how many devices a module is meant for.

use super::scanner::{Result, Scanner};
use crate::{
    devices::MANUAL,
    messages::{
        AxisFactor, AxisReference, DeviceGrid, Instruction, Mesh, MeshAxis, MeshGroups, NamedSharding, Pair,
        ReplicaGroup, Sharding,
    },
};

impl Scanner<'_> {
    /// A tuple's members become one list, however they nest.
    pub fn sharding(&mut self) -> Result<Sharding> {
        let mut inside = self.clone();
        let length = self.group()?.len();
        let end = inside.rest().len() - length;
        let mut members = Vec::new();
        while inside.rest().len() > end {
            if inside.eat("devices=") {
                members.push(Sharding { tiles: inside.list("[", "]", Scanner::integer)?, ..Sharding::default() });
            } else if inside.rest().starts_with(b"mesh[") {
                members.push(Sharding { named: NamedSharding { mesh: inside.mesh()? }, ..Sharding::default() });
            } else if inside.eat_word("manual") {
                members.push(Sharding { kind: MANUAL, ..Sharding::default() });
            } else {
                inside.skip_token()?;
            }
        }
        Ok(Sharding { members, ..Sharding::default() })
    }

    /// `{{0,1},{2,3}}`, or `[2,2]<=[4]`, or `mesh['x'=2,'y'=2] {'y'}`.
    pub fn replica_groups(&mut self, instruction: &mut Instruction) -> Result<()> {
        match self.peek() {
            Some(b'{') => {
                let groups = self.list("{", "}", Scanner::integers)?.into_iter();
                instruction.replica_groups = groups.map(|replicas| ReplicaGroup { replicas }).collect();
            }
            Some(b'[') => {
                let [groups, group_size] = self.list("[", "]", Scanner::integer)?[..] else {
                    return Err(self.error("a grid of devices must have two dimensions"));
                };
                self.expect("<=")?;
                instruction.device_grid = Some(DeviceGrid { groups, group_size, ..self.grid()? });
            }
            _ => {
                let mut mesh = self.mesh()?;
                if self.eat(",") {
                    mesh.order = self.device_order()?;
                }
                let axes = self.list("{", "}", |scanner| scanner.axis_of(&mesh))?;
                instruction.device_mesh = Some(MeshGroups { mesh, axes });
            }
        }
        Ok(())
    }

    /// `{0,1}`.
    pub fn pair(&mut self) -> Result<Pair> {
        let start = self.clone();
        let [source, target] = self.integers()?[..] else { return Err(start.expected("a source and a target")) };
        Ok(Pair { source, target })
    }

    /// `[2,2]T(1,0)`, or `[4]`.
    fn grid(&mut self) -> Result<DeviceGrid> {
        let sizes = self.list("[", "]", Scanner::integer)?;
        let is_transposed = self.is_joined() && self.eat("T");
        let permutation = if is_transposed { self.list("(", ")", Scanner::integer)? } else { Vec::new() };
        Ok(DeviceGrid { sizes, permutation, ..DeviceGrid::default() })
    }

    /// `device_ids=(0,2,1,3)`, or `device_ids=([2,2]T(1,0))`.
    fn device_order(&mut self) -> Result<Vec<i64>> {
        self.expect("device_ids=")?;
        if !self.rest().starts_with(b"([") {
            return self.list("(", ")", Scanner::integer);
        }
        let start = self.clone();
        self.within("(", ")", Scanner::grid)?.order().map_err(|fault| start.error(fault.to_string()))
    }

    fn mesh(&mut self) -> Result<Mesh> {
        self.expect("mesh")?;
        let axes = self.list("[", "]", |scanner| {
            let name = scanner.axis_name()?;
            scanner.expect("=")?;
            Ok(MeshAxis { name, size: scanner.integer()? })
        })?;
        Ok(Mesh { axes, order: Vec::new() })
    }

    fn axis_name(&mut self) -> Result<String> {
        if !self.eat("'") {
            return self.name().map(str::to_owned);
        }
        let start = self.rest();
        while !self.eat("'") {
            self.skip_token()?;
        }
        Ok(String::from_utf8_lossy(&start[..start.len() - self.rest().len()]).trim_end().to_owned())
    }

    /// `'x'`, or `'x':(2)4` for a factor of it.
    fn axis_of(&mut self, mesh: &Mesh) -> Result<AxisReference> {
        let start = self.clone();
        let name = self.axis_name()?;
        let position =
            mesh.axes.iter().position(|axis| axis.name == name).ok_or_else(|| start.expected("an axis of the mesh"))?;
        let mut factor = None;
        if self.eat(":") {
            factor = Some(AxisFactor { slower: self.within("(", ")", Scanner::integer)?, size: self.integer()? });
        }
        Ok(AxisReference { position: position as i64, factor })
    }
}
