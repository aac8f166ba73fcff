//! The file format: what is written is read back, and anything else is refused.

use floe_executable::{
    Change, Condition, Constant, Core, Executable, FallbackReason, Operand, Source, Step, Tensor, Threshold, Update,
};
use floe_isa::{
    DType, DgeMode, DmaCopy, ElementType, FieldInfo, FieldKind, Instruction, Opcode, Pattern, Presence, Register,
    Space, Value,
};
use floe_scalar::{Code, Program};
use proptest::prelude::*;

const HEADER_BYTES: usize = 24;

fn operand(seed: u64) -> Operand {
    let pattern = Pattern::new(DType::ALL[seed as usize % DType::ALL.len()], [(1, 128), (-(seed as i64), 3)]);
    let register = |bit: u64| (seed & bit == 0).then_some(Register(seed as u8));
    Operand { partition: 32, offset: register(1), base: register(2), ..Operand::new(Space::Psum, seed << 30, pattern) }
}

/// A value that is not the field's default.
fn unusual(field: &FieldInfo, seed: u64) -> Value<Operand> {
    match field.kind {
        FieldKind::Column if seed.is_multiple_of(2) => Value::Immediate(f32::NAN.into()),
        FieldKind::Operand | FieldKind::Column => Value::Operand(operand(seed)),
        FieldKind::Operands => Value::Operands(vec![operand(seed), operand(seed + 1)]),
        FieldKind::Enum(info) => Value::Case(info.cases.len() as u8 - 1),
        FieldKind::Flag => Value::Flag(true),
        FieldKind::Integer => Value::Integer(i64::MIN + seed as i64),
        FieldKind::Integers => Value::Integers(vec![0, -1, i64::MAX]),
        FieldKind::Immediate => Value::Immediate((-7).into()),
        FieldKind::Register => Value::Register(Register(63)),
    }
}

/// Every instruction twice: with all its fields, and with only those that it needs.
fn everything() -> Executable {
    let (mut core, mut seed) = (Core::default(), 0);
    for (&opcode, is_full) in Opcode::ALL.iter().flat_map(|opcode| [(opcode, true), (opcode, false)]) {
        let instruction = Instruction::from_fields(opcode, |field| {
            seed += 1;
            Ok(if is_full || field.presence == Presence::Required { unusual(field, seed) } else { Value::Absent })
        });
        core.push(Step {
            wait: is_full.then_some(Condition { semaphore: 255, threshold: Threshold::Register(Register(0)) }),
            update: is_full.then_some(Update { semaphore: 0, change: Change::Set, value: 0 }),
            source: is_full.then_some(0),
            spill: is_full,
            ..Step::new(instruction.unwrap())
        });
    }
    Executable {
        scalar_programs: vec![Program::new(Code::default()).unwrap()],
        cores: vec![core.clone(), core],
        random_key: Some(80),
        fallback_reasons: [(0, reason(Some("use `top_k`")))].into(),
        unused_donations: vec![0],
        devices: floe_isa::DeviceCount::new(4).unwrap(),
        ..small()
    }
}

fn reason(remedy: Option<&str>) -> FallbackReason {
    FallbackReason { text: "no instruction sorts".into(), remedy: remedy.map(Into::into) }
}

fn small() -> Executable {
    let tensor = |name: &str, address| Tensor {
        name: name.into(),
        complex: false,
        element: ElementType::I64,
        shape: vec![2, 1],
        address,
    };
    let words = |address| Operand::new(Space::Hbm, address, Pattern::row_major(DType::U32, &[4]));
    let mut core = Core::default();
    let copy = Step::new(DmaCopy::new(words(32), words(0)).dge_mode(DgeMode::None));
    core.push(Step { source: Some(0), ..copy.after(1, 0).then_add(2, 16) });
    Executable {
        target: "trn1".into(),
        hbm_bytes: 96,
        inputs: vec![tensor("input0", 0)],
        outputs: vec![tensor("output0", 32)],
        constants: vec![Constant { address: 64, data: [1, 2, 3].into() }],
        scalar_programs: Vec::new(),
        sources: vec![Source { op: "stablehlo.reshape".into(), file: "model.py".into(), line: 3, column: 8 }],
        cores: vec![core],
        devices: floe_isa::DeviceCount::ONE,
        random_key: None,
        fallback_reasons: Default::default(),
        least_work: None,
        model_names: Vec::new(),
        unused_donations: Vec::new(),
    }
}

fn refusal(file: &[u8]) -> String {
    format!("{:#}", Executable::decode(file).expect_err("the file should be refused"))
}

/// Mends the header's length and checksum, as someone who alters a file on purpose would.
fn sealed(mut file: Vec<u8>) -> Vec<u8> {
    let (header, body) = file.split_at_mut(HEADER_BYTES);
    header[12..20].copy_from_slice(&(body.len() as u64).to_le_bytes());
    header[20..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    file
}

#[test]
fn every_instruction_and_field_comes_back() {
    let executable = everything();
    assert_eq!(Executable::decode(&executable.encode()).unwrap(), executable);
}

/// The file was written by the first release of version 1. It must never be written again.
#[test]
fn version_1_still_opens() {
    let executable = Executable::decode(include_bytes!("version-1.floe")).unwrap();
    assert_eq!(executable, small());
    executable.check().unwrap();
}

#[test]
fn only_a_random_key_needs_version_2_and_it_must_lie_in_hbm() {
    let keyed = |address| Executable { random_key: Some(address), ..small() };
    assert_eq!([small().encode()[8], keyed(88).encode()[8]], [1, 2]);
    keyed(88).check().unwrap();
    assert!(keyed(89).check().unwrap_err().to_string().starts_with("the random key is out of bounds"));
}

#[test]
fn only_the_reason_for_a_scalar_program_needs_version_3() {
    let silent = Executable { scalar_programs: vec![Program::new(Code::default()).unwrap()], ..small() };
    let explained = Executable { fallback_reasons: [(0, reason(None))].into(), ..silent.clone() };
    assert_eq!([silent.encode()[8], explained.encode()[8]], [1, 3]);
}

#[test]
fn only_a_remedy_or_an_unused_donation_needs_version_5() {
    let advising = Executable { fallback_reasons: [(0, reason(Some("use `top_k`")))].into(), ..small() };
    let donating = Executable { unused_donations: vec![0], ..small() };
    assert_eq!([advising.encode()[8], donating.encode()[8]], [5, 5]);
}

#[test]
fn the_disassembly_shows_the_program_and_no_paths() {
    let expected = "\
target trn1
hbm 96 bytes
input input0: i64[2, 1] at 0x0
output output0: i64[2, 1] at 0x20
constant of 3 bytes at 0x40, crc32 55bc801d

core 0, sync:
      0  dma_copy hbm@0x20 u32[4], hbm@0x0 u32[4], dge_mode = none after s1 >= 0 then s2 += 16  // stablehlo.reshape
";
    assert_eq!(small().to_string(), expected);
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let file = small().encode();
    assert!(refusal(&[]).contains("empty"));
    (1..file.len()).for_each(|length| assert!(refusal(&file[..length]).contains("cut short"), "{length}"));
}

#[test]
fn a_file_with_any_bit_flipped_or_a_byte_added_is_refused() {
    let file = small().encode();
    for bit in 0..8 * file.len() {
        let mut altered = file.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        let message = refusal(&altered);
        assert!(bit / 8 < HEADER_BYTES || message.contains("altered"), "{message}");
    }
    assert!(refusal(&[&file[..], &[0]].concat()).contains("altered"));
    assert!(refusal(b"module {}").contains("not a Floe executable"));
}

#[test]
fn a_newer_version_or_field_is_refused_by_number() {
    let mut file = small().encode();
    assert!(refusal(&sealed([&file[..], &[20 << 2, 0]].concat())).contains("unknown field, number 20"));
    file[8] = 7;
    assert!(refusal(&file).contains("format version 7"));
}

proptest! {
    #[test]
    fn a_forged_file_is_read_checked_and_printed_without_a_panic(edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        for executable in [small(), everything()] {
            let mut file = executable.encode();
            for (place, byte) in &edits {
                *place.get_mut(&mut file[HEADER_BYTES..]) = *byte;
            }
            if let Ok(forged) = Executable::decode(&sealed(file)) {
                let _ = (forged.check(), forged.to_string());
                prop_assert_eq!(Executable::decode(&forged.encode()).unwrap(), forged);
            }
        }
    }
}

#[test]
fn the_least_work_comes_back() {
    let least_work = Some(floe_isa::Work { flops: [1, 0, u64::MAX], hbm_bytes: 96 });
    let file = Executable { least_work, ..small() }.encode();
    assert_eq!(Executable::decode(&file).expect("it was just encoded").least_work, least_work);
}

#[test]
fn only_several_devices_need_version_6() {
    let several = Executable { devices: floe_isa::DeviceCount::new(2).unwrap(), ..small() };
    assert_eq!([small().encode()[8], several.encode()[8]], [1, 6]);
}
