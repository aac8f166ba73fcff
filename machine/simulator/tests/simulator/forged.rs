//! A stranger's executable is only data: whatever its fields hold, it runs or is refused, and nothing panics.

use fastrand::Rng;
use floe_executable::{Change, Executable, Operand, Step, Update};
use floe_isa::AluOp::{Add, Less};
use floe_isa::DType::*;
use floe_isa::*;
use floe_simulator::Simulator;

use crate::builder::*;

const FORGERIES_OF_EACH: usize = 30;
const EXTREMES: [i64; 12] = [i64::MIN, -(1 << 31), -1, 0, 1, 2, 16, 128, 32767, (1 << 31) - 1, (1 << 32) - 1, i64::MAX];

/// One legal instruction of each kind that has fields and can run with no stored program.
fn legal() -> Vec<Instruction<Operand>> {
    let of = |dtype, columns| sbuf(256, dtype, 16, columns);
    let (t, column, far) = (|| of(F32, 16), || of(F32, 1), || hbm(256, F32, 16, 16));
    let (one, register) = (|| Column::float(1.), Register(1));
    vec![
        dma(&t(), &far()).into(),
        dma(&far(), &t()).vector_offset(of(I32, 1)).dge_mode(DgeMode::Swdge).engine(Engine::GpSimd).into(),
        dma(&t(), &far()).scalar_offset(sbuf(0, U32, 1, 1)).offset_limit(4).dge_mode(DgeMode::Hwdge).into(),
        DmaTranspose::new(t(), far()).dge_mode(DgeMode::None).into(),
        DmaCompute::new(far(), vec![far(), t()]).dge_mode(DgeMode::None).into(),
        Sendrecv::new(t(), t()).into(),
        Matmul::new(psum(0, 16, 16), t(), t()).into(),
        Transpose::new(psum(0, 16, 16), t()).into(),
        Activation::new(t(), ActivationFunction::Exp, t()).into(),
        LoadActivationTable::new(ActivationTable::Sqrt).into(),
        TensorTensor::new(of(I32, 16), of(I32, 16), of(I32, 16), Add).into(),
        TensorScalar::new(of(I32, 16), of(I32, 16), Add, Column::integer(1)).into(),
        ScalarTensorTensor::new(t(), t(), Add, one(), Add, t()).into(),
        Reciprocal::new(t(), t()).into(),
        TensorCopy::new(t(), t()).into(),
        Memset::new(t(), 1f32.into()).into(),
        TensorCopyPredicated::new(t(), one(), of(U8, 16)).into(),
        SelectReduce::new(t(), of(U8, 16), t(), one()).into(),
        Iota::new(t(), vec![1], vec![16]).into(),
        AffineSelect::new(t(), vec![1], vec![16], t(), 0f32.into()).into(),
        RangeSelect::new(t(), t(), Less, Less, column(), column(), 0f32.into()).into(),
        TensorReduce::new(column(), Add, t()).into(),
        TensorScalarReduce::new(t(), t(), Add, one(), Add).into(),
        TensorScalarCumulative::new(t(), t(), Add, Add, one()).into(),
        TensorTensorScan::new(t(), t(), t(), one(), Add, Add).into(),
        TensorPartitionReduce::new(sbuf(0, F32, 1, 16), PartitionOp::Add, t()).into(),
        BnStats::new(of(F32, 6), t()).into(),
        BnAggr::new(of(F32, 2), of(F32, 6)).into(),
        Max8::new(of(F32, 8), t()).into(),
        FindIndex8::new(of(U32, 8), t(), of(F32, 8)).into(),
        MatchReplace8::new(t(), t(), of(F32, 8), 0f32.into()).into(),
        StreamShuffle::new(t(), t(), vec![1; 32]).into(),
        NGather::new(t(), t(), of(U32, 16)).into(),
        LocalGather::new(t(), t(), of(U16, 1)).into(),
        LoadWeights::new(t()).into(),
        MatmulLoaded::new(psum(0, 16, 16), t()).opens(true).into(),
        ReadAccumulators::new(column()).into(),
        DmaFma::new(far(), vec![far(), t()], vec![0, 0]).dge_mode(DgeMode::None).into(),
        StreamTranspose::new(sbuf(0, F32, 32, 32), sbuf(256, F32, 32, 32)).into(),
        Pool::new(column(), Add, t(), 1f32.into()).into(),
        BnGradients::new(of(F32, 3), t(), t(), column(), column()).into(),
        BnBackprop::new(t(), t(), t(), of(F32, 3), one(), 1f32.into()).into(),
        AddressAlu::new(of(U32, 4), of(I32, 2), Add, Column::Tile(of(U32, 2))).into(),
        RangeCheck::new(of(U8, 1), of(U32, 2), Column::integer(-1), (1 << 32) - 1).into(),
        RegisterMove::new(register).into(),
        RegisterLoad::new(register, hbm(0, U32, 1, 1)).into(),
        RegisterStore::new(sbuf(0, U32, 1, 1), register).into(),
        RegisterAlu::new(register, RegisterOp::Add, register).into(),
        CoreBarrier::new(vec![far()]).into(),
        AllReduce::new(vec![t()], vec![t()], Add, vec![0]).into(),
        AllGather::new(vec![far()], vec![far()], vec![0]).group_size(1).into(),
        ReduceScatter::new(vec![far()], vec![far()], Add, vec![0]).into(),
        AllToAll::new(vec![far()], vec![far()], vec![0]).into(),
        CollectivePermute::new(vec![far()], vec![far()], vec![0, 0]).into(),
        RankId::new(hbm(0, U32, 1, 1)).into(),
        Wait::new().into(),
        Branch::new(3).into(),
    ]
}

fn extreme(random: &mut Rng) -> i64 {
    EXTREMES[random.usize(..EXTREMES.len())]
}

fn forged_operand(operand: &Operand, random: &mut Rng) -> Operand {
    let (mut operand, mut pattern) = (operand.clone(), (*operand.pattern).clone());
    let axis = random.usize(..pattern.dims.len());
    match random.u8(..9) {
        0 => operand.address = extreme(random) as u64,
        1 => operand.partition = extreme(random) as u8,
        2 => operand.space = Space::ALL[random.usize(..3)],
        3 => operand.offset = Some(Register(0)),
        4 => operand.base = Some(Register(0)),
        5 => pattern.dtype = DType::ALL[random.usize(..DType::ALL.len())],
        6 => pattern.dims[axis].stride = extreme(random),
        7 => pattern.dims[axis].count = extreme(random) as u32,
        _ => pattern.dims.insert(axis + 1, Dim::new(extreme(random), 1)),
    }
    Operand { pattern: pattern.into(), ..operand }
}

fn forged_value(field: &FieldInfo, value: Value<Operand>, random: &mut Rng) -> Value<Operand> {
    match (field.kind, value) {
        (_, Value::Operand(operand)) => Value::Operand(forged_operand(&operand, random)),
        (_, Value::Operands(all)) => Value::Operands(all.iter().map(|each| forged_operand(each, random)).collect()),
        (_, Value::Integers(all)) => Value::Integers(vec![extreme(random); all.len()]),
        (FieldKind::Enum(info), _) => Value::Case(random.u8(..info.cases.len() as u8)),
        (FieldKind::Flag, _) => Value::Flag(true),
        (FieldKind::Integer, _) => Value::Integer(extreme(random)),
        (FieldKind::Register, _) => Value::Register(Register(extreme(random) as u8)),
        (FieldKind::Immediate, _) => Value::Immediate(extreme(random).into()),
        _ => Value::Operand(sbuf(0, F32, 16, 1)),
    }
}

/// Changes one or two fields.
fn forged(instruction: &Instruction<Operand>, random: &mut Rng) -> Instruction<Operand> {
    let mut values = Vec::new();
    instruction.for_each_field(|_, value| {
        values.push(match value {
            Value::Operand(operand) => Value::Operand(operand.clone()),
            Value::Operands(operands) => Value::Operands(operands.into_iter().cloned().collect()),
            Value::Absent => Value::Absent,
            Value::Case(case) => Value::Case(case),
            Value::Flag(flag) => Value::Flag(flag),
            Value::Integer(integer) => Value::Integer(integer),
            Value::Integers(integers) => Value::Integers(integers),
            Value::Immediate(immediate) => Value::Immediate(immediate),
            Value::Register(register) => Value::Register(register),
        });
    });
    for _ in 0..random.u8(1..=2) {
        let position = random.usize(..values.len());
        values[position] = forged_value(&instruction.info().fields[position], values[position].clone(), random);
    }
    let mut values = values.into_iter();
    Instruction::from_fields(instruction.opcode(), |_| Ok(values.next().unwrap())).unwrap()
}

/// Runs `instruction` in every way, after a table and weights have been loaded, a tile filled and `r0` set.
fn exercise(instruction: Instruction<Operand>, word: i64) -> anyhow::Result<()> {
    let start = RegisterMove::new(Register(0)).value((word as i32).into()).engine(instruction.engine());
    let cores = if instruction.meets_other_core() { 2 } else { 1 };
    let mut executable = Executable {
        target: "trn2".into(),
        inputs: Vec::new(),
        hbm_bytes: 1 << 16,
        ..program([
            Step::new(LoadActivationTable::new(ActivationTable::ExpLog)),
            Step::new(Memset::new(sbuf(0, I32, 16, 128), (word as i32 as i64).into())).then_add(0, 1),
            Step::new(LoadWeights::new(sbuf(0, F32, 16, 16))).after(0, 1),
            Step::new(start).after(0, 1),
            Step::new(instruction),
            Step::new(Wait::new()),
        ])
    };
    executable.cores = vec![executable.cores[0].clone(); cores];
    let simulator = Simulator::new(&executable)?.with_instruction_limit(100);
    let (_, report) =
        (simulator.verify(), simulator.timeline().map(|timeline| floe_profile::Profile::of(&timeline).to_string()));
    simulator.run_shuffled(&[], 0).and(report).map(drop)
}

#[test]
fn forged_fields_never_panic() {
    let mut random = Rng::with_seed(0);
    let covered: Vec<_> = legal()
        .iter()
        .map(Instruction::opcode)
        .chain([Opcode::ScalarProgram, Opcode::LoadParameters, Opcode::Opaque])
        .collect();
    assert!(Opcode::ALL.iter().all(|opcode| covered.contains(opcode)));
    for instruction in legal() {
        exercise(instruction.clone(), 0).unwrap();
        let runs = |_: &usize| exercise(forged(&instruction, &mut random), extreme(&mut random)).is_ok();
        assert!(
            (0..FORGERIES_OF_EACH).filter(runs).count() > 0,
            "every forged `{}` is refused",
            instruction.mnemonic()
        );
    }
}

#[test]
fn what_surrounds_the_instructions_is_checked_too() {
    let refuses = |forge: &dyn Fn(&mut Executable), part| {
        let mut executable = program([Step::new(dma(&sbuf(0, F32, 1, 1), &hbm(0, F32, 1, 1)))]);
        forge(&mut executable);
        assert_fails(Simulator::new(&executable), &[part]);
    };
    fn step(executable: &mut Executable) -> &mut Step {
        &mut executable.cores[0].streams[Engine::Sync as usize][0]
    }
    refuses(&|e| e.target = "trn9".into(), "no description of the target");
    refuses(&|e| e.cores.push(e.cores[0].clone()), "for 2 cores");
    refuses(&|e| e.hbm_bytes = u64::MAX, "bytes of HBM");
    refuses(&|e| e.inputs[0].shape = vec![u64::MAX; 2], "input0 is out of bounds");
    refuses(&|e| e.outputs = e.inputs.clone(), "two tensors are named");
    refuses(&|e| e.cores[0].streams.swap(0, 4), "in the stream of tensor");
    refuses(&|e| step(e).source = Some(0), "source is not in the table");
    refuses(&|e| *step(e) = step(e).clone().after(256, 1), "no semaphore 256");
    refuses(&|e| step(e).update = Some(Update { semaphore: 0, change: Change::Set, value: 16 }), "by adding 16");
    refuses(&|e| *step(e) = Step::new(Branch::new(2)), "branches to 2");
    refuses(&|e| e.cores[0].push(Step::new(ScalarProgram::new(0, vec![], vec![]))), "no scalar program 0");
}
