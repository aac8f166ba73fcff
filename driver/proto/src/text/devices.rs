//! Shardings and groups of devices, as far as they tell how many devices a module is meant for.

use super::scanner::{Result, Scanner};
use crate::{
    devices::MANUAL,
    messages::{DeviceGrid, Instruction, Mesh, MeshAxis, MeshGroups, NamedSharding, ReplicaGroup, Sharding},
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
                instruction.device_grid = Some(DeviceGrid { groups, group_size });
                self.value()?;
            }
            _ => {
                instruction.device_mesh = Some(MeshGroups { mesh: self.mesh()? });
                // The order of the devices may come before the axes.
                while self.peek() != Some(b'{') {
                    self.skip_token()?;
                }
                self.group()?;
            }
        }
        Ok(())
    }

    fn mesh(&mut self) -> Result<Mesh> {
        self.expect("mesh")?;
        let axes = self.list("[", "]", |scanner| {
            while !scanner.eat("=") {
                scanner.skip_token()?;
            }
            Ok(MeshAxis { size: scanner.integer()? })
        })?;
        Ok(Mesh { axes })
    }
}
