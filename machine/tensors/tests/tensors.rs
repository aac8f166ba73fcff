//! The formats are also tested against NumPy itself, in `test/e2e`.

use floe_isa::{DType, ElementType};
use floe_tensors::{
    Comparison, Evidence, Floats, Format, Port, Spread, TensorType, bind, input_name, output_name, random, read, value,
    widen,
};

const FORMATS: [Format; 3] = [Format::Safetensors, Format::Npz, Format::Npy];

fn of(element: impl Into<ElementType>, shape: &[u64]) -> TensorType {
    TensorType::new(element.into(), shape.to_vec(), false)
}

fn written(format: Format, ty: &TensorType, data: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    format.write(&[(&Port { name: output_name(0), ty: ty.clone() }, data)], &mut file).unwrap();
    file
}

#[test]
fn every_type_and_shape_survives_every_format() {
    for (format, element) in FORMATS.into_iter().flat_map(|format| ElementType::all().map(move |each| (format, each))) {
        for ty in [of(element, &[]), of(element, &[5]), of(element, &[2, 0]), of(element, &[2, 3, 4])] {
            let data = random(std::slice::from_ref(&ty), 1, Spread::default()).remove(0);
            let file = written(format, &ty, &data);
            let [stored] = &read(&file, 1 << 20).unwrap()[..] else { panic!("one tensor was written") };
            assert!(stored.holds(&ty) && *stored.data == data, "{ty} as {format:?}");
        }
    }
}

#[test]
fn a_cut_file_is_refused_and_an_altered_one_does_no_harm() {
    for format in FORMATS {
        let file = written(format, &of(DType::I16, &[2, 2]), &[7; 8]);
        for at in 0..file.len() {
            assert!(read(&file[..at], 1 << 20).is_err(), "{format:?} cut at {at}");
            for byte in [0, b'9', 0xff] {
                let mut altered = file.clone();
                altered[at] = byte;
                let tensors = read(&altered, 1 << 20).unwrap_or_default();
                assert!(tensors.iter().all(|tensor| tensor.data.len() == 8), "{format:?} altered at {at}");
            }
        }
    }
}

#[test]
fn an_archive_cannot_expand_past_the_limit() {
    let file = written(Format::Npz, &of(DType::U8, &[1 << 17]), &[0; 1 << 17]);
    assert_eq!(read(&file, 100).unwrap_err().to_string(), "the archive expands to more than the limit of 100 bytes");
}

#[test]
fn every_mismatch_is_reported() {
    let floats = written(Format::Npy, &of(DType::F32, &[2]), &[0; 8]);
    let named = written(Format::Safetensors, &of(DType::F32, &[2]), &[0; 8]);
    let given = [&floats, &floats, &named].into_iter().flat_map(|file| read(file, 100).unwrap()).collect();
    assert_eq!(
        bind(given, &Port::numbered(&[of(DType::BF16, &[2]), of(DType::F32, &[1, 2]), of(DType::I8, &[])], input_name))
            .unwrap_err(),
        [
            "the program has no input called `output0`",
            "`input0` is f32[2], but the program takes bf16[2]",
            "`input1` is f32[2], but the program takes f32[1, 2]",
            "`input2` is missing: the program takes i8[]",
        ]
    );
}

#[test]
fn any_nonzero_byte_is_true() {
    let ty = of(ElementType::Bool, &[3]);
    let file = written(Format::Npy, &ty, &[0, 1, 255]);
    assert_eq!(*bind(read(&file, 100).unwrap(), &Port::numbered(&[ty], input_name)).unwrap()[0], [0, 1, 1]);
}

#[test]
fn random_floats_have_the_variance_asked_for() {
    let ty = of(DType::F32, &[100, 200]);
    for (floats, variance) in [(Floats::StandardNormal, 1.0), (Floats::Scaled, 0.01)] {
        let data = random(std::slice::from_ref(&ty), 0, Spread { floats, ..Spread::default() }).remove(0);
        let measured = ty.elements(&data).map(|bytes| value(ty.element, bytes).powi(2)).sum::<f64>() / 20_000.0;
        assert!((measured / variance - 1.0).abs() < 0.05, "{measured} for {floats:?}");
    }
}

#[test]
fn e4m3fn_ends_at_448() {
    assert_eq!([0x77, 0x78, 0xfe].map(|byte| value(ElementType::F8E4M3FN, &[byte])), [240.0, 256.0, -448.0]);
    assert!(value(ElementType::F8E4M3FN, &[0x7f]).is_nan());
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|x| x.to_le_bytes()).collect()
}

#[test]
fn a_tolerance_is_a_percentage_plus_an_absolute_part() {
    let (ty, reference) = (of(DType::F32, &[2, 2]), bytes(&[f32::NAN, f32::INFINITY, 100.0, 0.0]));
    let judge =
        |got: [f32; 4]| Comparison { ty: &ty, got: &bytes(&got), reference: &reference }.within_tolerance(2.0, 0.5);
    assert_eq!(judge([f32::NAN, f32::INFINITY, 102.5, -0.5]), Ok(()));
    assert_eq!(judge([f32::NAN, 1.0, 100.0, 0.0]).unwrap_err().index, [0, 1]);
    assert_eq!(
        judge([f32::NAN, f32::INFINITY, 102.75, 0.75]).unwrap_err().to_string(),
        "[1, 0] is 102.75, but the reference gives 100.0: 2 of 4 elements are outside the tolerance of 2% + 0.5"
    );
}

#[test]
fn an_error_is_judged_beside_that_of_the_reference() {
    let ty = of(DType::F32, &[10_000]);
    let off_by = |error: f32| (0..10_000).map(|at| 1.0 + error * (at as f32).sin()).collect::<Vec<_>>();
    let exact = widen(ty.element, &bytes(&off_by(0.0)));
    let judge = |got: &[f32], own| {
        let comparison = Comparison { ty: &ty, got: &bytes(got), reference: &bytes(&off_by(own)) };
        Evidence::new(comparison, &exact).verdict().map_err(|mismatch| mismatch.index[0])
    };
    assert_eq!(judge(&off_by(-0.2), 0.1), Ok(()));
    assert!(judge(&off_by(0.2), 0.01).is_err());
    assert!(judge(&off_by(1e-4), 0.0).is_err());
    for one_wrong in [1.1, f32::NAN] {
        let mut got = off_by(0.01);
        got[77] = one_wrong;
        assert_eq!(judge(&got, 0.01), Err(77));
    }
}

#[test]
fn an_integer_may_differ_only_where_rounding_is_seen_to_matter() {
    let ty = of(DType::U8, &[2]);
    let passes = |got: [u8; 2], shaken: [u8; 2]| {
        let mut evidence = Evidence::new(Comparison { ty: &ty, got: &got, reference: &[1, 20] }, &[1, 21]);
        evidence.add_shaken(&shaken);
        evidence.verdict().is_ok()
    };
    assert!(passes([1, 21], [1, 20]));
    assert!(passes([1, 90], [1, 90]));
    assert!(!passes([2, 20], [1, 90]));
    // Between two rival indices is a wrong one, but between two near quantities is another.
    assert!(!passes([1, 50], [1, 90]));
    assert!(passes([1, 23], [1, 25]));
    assert!(!passes([1, 26], [1, 25]));
}

/// The reason why `got` is refused, if it is.
fn refusal(got: &[f32], reference: &[f32], exact: &[f32], shaken: Option<&[f32]>) -> Option<String> {
    let ty = of(DType::F32, &[got.len() as u64]);
    let (got, reference, exact) = (bytes(got), bytes(reference), widen(ty.element, &bytes(exact)));
    let mut evidence = Evidence::new(Comparison { ty: &ty, got: &got, reference: &reference }, &exact);
    if let Some(run) = shaken {
        evidence.add_shaken(&widen(ty.element, &bytes(run)));
    }
    evidence.verdict().err().map(|mismatch| mismatch.reason)
}

#[test]
fn a_shaken_run_excuses_no_more_than_its_own_error() {
    assert!(refusal(&[3.1], &[3.0], &[3.0], None).is_some());
    assert!(refusal(&[3.1], &[3.0], &[3.0], Some(&[2.89])).is_none());
    assert!(refusal(&[3.1], &[3.0], &[3.0], Some(&[2.91])).is_some());
}

#[test]
fn infinities_and_nans_lie_where_a_reference_has_them() {
    let reference = [1.0, f32::INFINITY, f32::NAN];
    let judge = |got: [f32; 3]| refusal(&got, &reference, &reference, Some(&reference));
    assert_eq!(judge(reference), None);
    for wrong in [[f32::NAN, f32::INFINITY, f32::NAN], [1.0, f32::NAN, f32::NAN], [1.0, f32::INFINITY, 1.0]] {
        assert!(judge(wrong).is_some_and(|reason| reason.starts_with("1 of 3 elements differ in being")));
    }
}

#[test]
fn a_mask_lends_no_slack_to_the_other_elements() {
    for (mask, masked) in [(-1e9, 1), (-1e9, 63), (f32::MIN, 32), (-1e4, 32)] {
        let exact: Vec<f32> = (0..64).map(|at| if at < masked { mask } else { 3.0 }).collect();
        // A mask that is added is rounded too.
        let mut reference = exact.clone();
        reference[0] = mask.next_up();
        let mut got = reference.clone();
        got[63] = 3f32.next_up();
        assert_eq!(refusal(&got, &reference, &exact, None), None);
        got[63] = 2.99;
        assert!(refusal(&got, &reference, &exact, None).is_some(), "{masked} of {mask}");
    }
}

#[test]
fn an_overflow_of_the_reference_does_not_excuse_any_value() {
    let judge = |got| refusal(&[1.0, got], &[1.0, f32::INFINITY], &[1.0, 100.0], Some(&[1.0, 98.0]));
    assert_eq!([101.0, f32::INFINITY].map(judge), [None, None]);
    assert!(judge(7.0).is_some());
}

#[test]
fn an_error_beside_zero_is_given_as_it_is() {
    let reason = refusal(&[0.5], &[0.0], &[0.0], None).unwrap();
    assert!(reason.starts_with("the error's norm is 5.00e-1 where the exact result is 0,"), "{reason}");
}
