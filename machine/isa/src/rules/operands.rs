//! The rules for every operand and constant, which follow from the instruction's record.

use super::broken::{Result, ensure};

use super::{alternatives, may_start_on, partition_alignment};
use crate::{DType, Engine, FieldInfo, Immediate, Instruction, Shape, Space, Target, Unit, Value, View};

const MAX_SBUF_ELEMENTS: u64 = 1 << 16;
const MAX_PSUM_ELEMENTS: u64 = 1 << 12;

pub fn check(instruction: &Instruction<View>, target: &Target) -> Result<()> {
    let mut dst = None;
    let mut verdict = Ok(());
    instruction.for_each_field(|field, value| {
        let mut operand = |view| {
            let operand = FieldOperand { instruction, field, view, target };
            operand.check().and_then(|()| operand.check_shape(dst.get_or_insert(view)))
        };
        let outcome = match value {
            _ if verdict.is_err() => return,
            Value::Operand(view) => operand(view),
            Value::Operands(views) => views.into_iter().try_for_each(operand),
            Value::Immediate(Immediate::Integer(value)) => fits_word(field.name, value),
            Value::Register(register) => register_exists(field.name, register.0, target),
            _ => Ok(()),
        };
        verdict = outcome;
    });
    verdict
}

fn register_exists(name: &str, number: u8, target: &Target) -> Result<()> {
    ensure!(u32::from(number) < target.registers, "`{name}` is register {number}, of only {}", target.registers);
    Ok(())
}

struct FieldOperand<'a> {
    instruction: &'a Instruction<View<'a>>,
    field: &'static FieldInfo,
    view: &'a View<'a>,
    target: &'a Target,
}

impl FieldOperand<'_> {
    fn check(&self) -> Result<()> {
        self.check_reach()?;
        self.check_dims()?;
        if self.view.space != Space::Hbm {
            self.check_partitions()?;
            if self.instruction.info().unit == Unit::Compute {
                self.check_engine_pattern()?;
            }
        }
        self.check_bounds()
    }

    fn check_reach(&self) -> Result<()> {
        let (name, space, allowed) = (self.field.name, self.view.space, self.field.spaces);
        ensure!(allowed.contains(&space), "`{name}` is in {space}, but must be in {}", alternatives(allowed));
        if self.instruction.info().unit != Unit::Compute {
            return Ok(());
        }
        match self.instruction.engine() {
            Engine::GpSimd => ensure!(space != Space::Psum, "`{name}` is in psum, which gpsimd cannot reach"),
            Engine::Tensor => ensure!(
                (space == Space::Psum) == self.field.role.writes(),
                "`{name}` is in {space}, but the tensor engine reads sbuf and writes psum"
            ),
            _ => {}
        }
        Ok(())
    }

    fn check_dims(&self) -> Result<()> {
        let (name, pattern, most) = (self.field.name, self.view.pattern, self.instruction.info().free_dims);
        ensure!(!pattern.dims.is_empty(), "`{name}` has no dimensions");
        ensure!(pattern.elements() > 0, "`{name}` is {pattern}, but a count cannot be 0");
        let free = pattern.free_dims().len();
        ensure!(free <= most, "`{name}` has {free} free dimensions, but at most {most} are allowed");
        Ok(())
    }

    fn check_partitions(&self) -> Result<()> {
        let (name, first, spanned) = (self.field.name, u64::from(self.view.partition), self.view.partitions());
        let stride = self.view.pattern.dims[0].stride;
        ensure!(
            stride == 1 || spanned == 1,
            "`{name}` has a partition stride of {stride}, but partitions are consecutive"
        );
        let (end, available) = (first + spanned, self.target.partitions);
        ensure!(end <= available.into(), "`{name}` spans partitions {first}..{end}, but there are {available}");
        Ok(())
    }

    fn check_engine_pattern(&self) -> Result<()> {
        let (name, first, spanned) = (self.field.name, self.view.partition, self.view.partitions());
        ensure!(
            may_start_on(first.into(), spanned),
            "`{name}` starts on partition {first}, but {spanned} partitions must start on a multiple of {}",
            partition_alignment(spanned)
        );
        for dim in self.view.pattern.free_dims().iter().filter(|dim| dim.count > 1) {
            let (stride, count) = (dim.stride, dim.count);
            ensure!(i16::try_from(stride).is_ok(), "`{name}` has a stride of {stride}, outside -32768..=32767");
            ensure!(u16::try_from(count).is_ok(), "`{name}` has a count of {count}, over 65535");
        }
        let (elements, space) = (self.view.free_elements(), self.view.space);
        let most = if space == Space::Psum { MAX_PSUM_ELEMENTS } else { MAX_SBUF_ELEMENTS };
        ensure!(elements <= most, "`{name}` has {elements} elements per partition, but at most {most} in {space}");
        Ok(())
    }

    fn check_bounds(&self) -> Result<()> {
        let (name, View { space, pattern, .. }) = (self.field.name, *self.view);
        let span = pattern.byte_span(space);
        let (low, high, capacity) = (i128::from(span.start), i128::from(span.end), self.target.size(space));
        let Some(address) = self.view.address else {
            let bytes = high - low;
            ensure!(bytes <= capacity.into(), "`{name}` spans {bytes} bytes of {space}, which has {capacity}");
            return Ok(());
        };
        let width = pattern.dtype.bytes();
        ensure!(
            address.is_multiple_of(width),
            "`{name}` is at {address}, but its elements are aligned to {width} bytes"
        );
        let (start, end) = (i128::from(address) + low, i128::from(address) + high);
        ensure!(
            start >= 0 && end <= capacity.into(),
            "`{name}` is out of bounds: it touches bytes {start}..{end} of {space}, which has {capacity}"
        );
        Ok(())
    }

    fn check_shape(&self, dst: &View) -> Result<()> {
        let elements = match self.field.shape {
            Shape::Own => return Ok(()),
            Shape::Tile => dst.free_elements(),
            Shape::Column => 1,
            Shape::Rows => self.view.free_elements(),
        };
        has_shape(self.field.name, self.view, dst.partitions(), elements)
    }
}

pub fn has_shape(name: &str, view: &View, partitions: u64, elements: u64) -> Result<()> {
    let (p, n) = (view.partitions(), view.free_elements());
    ensure!((p, n) == (partitions, elements), "`{name}` is {p} x {n}, but must be {partitions} x {elements}");
    Ok(())
}

/// `expected` describes the types that `allows` accepts.
pub fn has_type(name: &str, view: &View, expected: &str, allows: impl FnOnce(DType) -> bool) -> Result<()> {
    ensure!(allows(view.dtype()), "`{name}` holds {}, but must hold {expected}", view.dtype());
    Ok(())
}

pub fn has_one_of(name: &str, view: &View, allowed: &[DType]) -> Result<()> {
    ensure!(
        allowed.contains(&view.dtype()),
        "`{name}` holds {}, but must hold {}",
        view.dtype(),
        alternatives(allowed)
    );
    Ok(())
}

/// One 32-bit integer on each of `rows`.
pub fn holds_words(name: &str, view: &View, rows: u64) -> Result<()> {
    has_shape(name, view, rows, 1)?;
    has_one_of(name, view, &[DType::I32, DType::U32])
}

pub fn fits_word(name: &str, value: i64) -> Result<()> {
    ensure!((i32::MIN.into()..=u32::MAX.into()).contains(&value), "`{name}` is {value}, which does not fit 32 bits");
    Ok(())
}
