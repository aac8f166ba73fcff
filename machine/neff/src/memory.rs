//! Gives each variable of a NEFF its place in HBM, as the runtime does when it loads one.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use floe_executable::{Constant, Executable, Tensor};
use floe_isa::Target;

use crate::archive::Folder;
use crate::package::{Declared, Definition, Kind, Variable, element_type};

const ALIGNMENT: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Region {
    Sbuf,
    Hbm(Range<u64>),
}

/// The variables of one core.
#[derive(Default)]
pub struct Variables {
    ids: HashMap<String, u32>,
    regions: HashMap<u32, Region>,
    table: Vec<u32>,
    /// All that pointers point into. A pointer holds a distance from its start, which then fits a word.
    pub pointed_at: Option<Range<u64>>,
}

impl Variables {
    pub fn numbered(&self, id: u32) -> Result<Region> {
        self.regions.get(&id).cloned().with_context(|| format!("there is no variable {id} in memory"))
    }

    pub fn named(&self, name: &str) -> Result<Region> {
        self.numbered(*self.ids.get(name).with_context(|| format!("there is no variable {name:?}"))?)
    }

    pub fn in_table(&self, index: u32) -> Result<Region> {
        self.numbered(*self.table.get(index as usize).with_context(|| format!("the DGE table has no entry {index}"))?)
    }

    fn in_hbm(&self, id: Option<u32>) -> Result<Range<u64>> {
        match self.numbered(id.context("a pointer has no `referenced_var_id`")?)? {
            Region::Hbm(bytes) => Ok(bytes),
            Region::Sbuf => Err(anyhow!("a pointer points into SBUF")),
        }
    }
}

pub struct Hbm {
    target: &'static Target,
    /// Without its cores.
    executable: Executable,
    /// The inputs and the outputs, which two cores share by name.
    tensors: HashMap<String, Range<u64>>,
    constant_bytes_left: u64,
}

impl Hbm {
    pub fn new(target: &'static Target, most_constant_bytes: u64) -> Self {
        let executable = Executable { target: target.name.into(), ..Executable::default() };
        Self { target, executable, tensors: HashMap::new(), constant_bytes_left: most_constant_bytes }
    }

    pub fn place(&mut self, definition: &Definition, folder: &Folder) -> Result<Variables> {
        let mut declared: Vec<_> = definition.var.iter().collect();
        declared.sort_by_key(|(_, variable)| variable.var_id);
        let of_kind = |kind| declared.iter().map(|&(_, variable)| variable).filter(move |it| it.kind == kind);
        let arena_bytes = of_kind(Kind::Virtual).map(|it| it.backing_variable_off.saturating_add(it.size)).max();
        let arena = self.allocate(arena_bytes.unwrap_or(0))?.start;
        let shapes: BTreeMap<String, Declared> = folder.json("tensor_map.json")?;

        let mut variables = Variables::default();
        for &(name, variable) in &declared {
            ensure!(variable.ops.is_empty(), "the variable {name:?} has `ops`, which Floe does not know");
            let region = match variable.kind {
                Kind::DgeTable => {
                    variables.table.clone_from(&variable.list);
                    continue;
                }
                Kind::StateBuffer => Ok(Region::Sbuf),
                Kind::Input | Kind::Output => self.tensor(name, variable, shapes.get(name)).map(Region::Hbm),
                Kind::File => self.constant(variable, folder).map(Region::Hbm),
                Kind::TmpBuf | Kind::Pointer => self.allocate(variable.size).map(Region::Hbm),
                Kind::Virtual => {
                    let start = arena + variable.backing_variable_off;
                    Ok(Region::Hbm(start..start + variable.size))
                }
            };
            let (id, region) = (variable.var_id, region.with_context(|| format!("the variable {name:?}"))?);
            ensure!(variables.regions.insert(id, region).is_none(), "two variables have the id {id}");
            variables.ids.insert(name.clone(), id);
        }
        self.fill_pointers(&of_kind(Kind::Pointer).collect::<Vec<_>>(), &mut variables)?;
        Ok(variables)
    }

    /// Tensors that are numbered come in the order of their numbers, and any others in that of their ids.
    pub fn finish(mut self) -> Executable {
        let number = |tensor: &Tensor, prefix| tensor.name.strip_prefix(prefix)?.parse::<u64>().ok();
        self.executable.inputs.sort_by_key(|input| number(input, "input"));
        self.executable.outputs.sort_by_key(|output| number(output, "output"));
        self.executable
    }

    fn allocate(&mut self, bytes: u64) -> Result<Range<u64>> {
        let (start, Target { name, hbm_bytes, .. }) = (self.executable.hbm_bytes, self.target);
        let end = start.saturating_add(bytes);
        ensure!(end <= *hbm_bytes, "the variables take more than the {hbm_bytes} bytes of HBM that {name} has");
        self.executable.hbm_bytes = end.next_multiple_of(ALIGNMENT);
        Ok(start..end)
    }

    fn tensor(&mut self, name: &str, variable: &Variable, declared: Option<&Declared>) -> Result<Range<u64>> {
        if let Some(bytes) = self.tensors.get(name) {
            ensure!(bytes.end - bytes.start == variable.size, "the two cores differ on its size");
            return Ok(bytes.clone());
        }
        let Declared { dtype, tf_shape } = declared.context("tensor_map.json has no entry for it")?;
        let (element, bytes) = (element_type(dtype)?, self.allocate(variable.size)?);
        let tensor =
            Tensor { name: name.into(), element, shape: tf_shape.clone(), complex: false, address: bytes.start };
        ensure!(tensor.bytes() == variable.size, "it has {} bytes, but is {element}{tf_shape:?}", variable.size);
        let side =
            if variable.kind == Kind::Input { &mut self.executable.inputs } else { &mut self.executable.outputs };
        side.push(tensor);
        self.tensors.insert(name.into(), bytes.clone());
        Ok(bytes)
    }

    fn constant(&mut self, variable: &Variable, folder: &Folder) -> Result<Range<u64>> {
        let file = folder.member(variable.file_name.as_ref().context("it has no `file_name`")?)?;
        let (data, size) = (floe_tensors::read_npy(file)?.data, variable.size);
        ensure!(data.len() as u64 == size, "it has {size} bytes, but its file {}", data.len());
        self.constant_bytes_left = self.constant_bytes_left.checked_sub(size).context("the constants are too large")?;
        let bytes = self.allocate(size)?;
        self.executable.constants.push(Constant { address: bytes.start, data: data.into() });
        Ok(bytes)
    }

    fn fill_pointers(&mut self, pointers: &[&Variable], variables: &mut Variables) -> Result<()> {
        let targets = pointers.iter().map(|pointer| variables.in_hbm(pointer.referenced_var_id));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let Some(all) = targets.iter().cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else {
            return Ok(());
        };
        ensure!(all.end - all.start <= u32::MAX.into(), "pointers point into more than 4 GiB");
        for (pointer, target) in pointers.iter().zip(targets) {
            ensure!(pointer.size == 8, "a pointer has {} bytes, not 8", pointer.size);
            let address = variables.in_hbm(Some(pointer.var_id))?.start;
            self.executable.constants.push(Constant { address, data: (target.start - all.start).to_le_bytes().into() });
        }
        variables.pointed_at = Some(all);
        Ok(())
    }
}
