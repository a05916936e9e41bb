//! FPGA emulation, seen by a client that converts nothing itself.
//!
//! FACILE's stand-in is a weighted mean, so a row that repeats a value gives that value.

use crate::support::{
    FACILE, Program, announced, assert_mentions, connect, edited_models, models, request,
};

async fn infer_float(program: &Program, value: f32) -> f32 {
    let request = request(FACILE, &[("input", &[1, 47])], value);
    let reply = connect(program.address).await.model_infer(request).await;
    bytemuck::pod_read_unaligned(&reply.unwrap().into_inner().raw_output_contents[0])
}

async fn infer_bits(program: &Program, input: &str, bits: u16) -> Vec<u8> {
    let mut request = request(FACILE, &[(input, &[1, 47])], 0.0);
    request.inputs[0].datatype = "UINT16".into();
    request.raw_input_contents[0] = bits.to_le_bytes().repeat(47).into();
    let reply = connect(program.address).await.model_infer(request).await;
    reply.unwrap().into_inner().raw_output_contents[0].to_vec()
}

#[tokio::test]
async fn a_plain_server_ignores_the_configs_converters() {
    let program = Program::start(&models(), &[]).unwrap();
    assert_eq!(
        announced(&program, FACILE).await,
        ["input FP32", "output/BiasAdd FP32"]
    );
    assert!((infer_float(&program, 40.0).await - 40.0).abs() < 1e-4);
}

#[tokio::test]
async fn a_tensors_flag_beats_the_flag_for_all_which_beats_the_config() {
    let cmssw = "FloatApFixed16F6Converter UINT16";
    for (flags, input, output) in [
        (&["--fpga"][..], cmssw, cmssw),
        (&["--converter", "input=fp16"], "fp16 FP16", cmssw),
        (
            &["--converter", "input=fp16", "--converter", "bf16"],
            "fp16 FP16",
            "bf16 BF16",
        ),
    ] {
        let program = Program::start(&models(), flags).unwrap();
        let expected = [
            format!("input_DataConverter:{input}"),
            format!("output/BiasAdd_DataConverter:{output}"),
        ];
        assert_eq!(announced(&program, FACILE).await, expected);
    }
}

#[tokio::test]
async fn fixed_point_is_taken_under_the_full_or_the_bare_name() {
    let flags = ["--converter", "output/BiasAdd=ap_fixed<8,4,AP_RND>"];
    let program = Program::start(&models(), &flags).unwrap();
    for input in ["input_DataConverter:FloatApFixed16F6Converter", "input"] {
        // -1.5 with 10 fraction bits goes in, and comes back with 4.
        assert_eq!(infer_bits(&program, input, 0xfa00).await, [0xe8]);
    }
}

#[tokio::test]
async fn a_server_that_converts_announces_fp32_and_warns_once_of_overflow() {
    let program = Program::start(&models(), &["--fpga=server"]).unwrap();
    assert_eq!(
        announced(&program, FACILE).await,
        ["input FP32", "output/BiasAdd FP32"]
    );
    for (value, wrapped) in [(40.0, -24.0), (-33.0, 31.0)] {
        assert!((infer_float(&program, value).await - wrapped).abs() < 2e-3);
    }
    assert_eq!(program.stop().matches("47 values overflowed").count(), 1);
}

#[tokio::test]
async fn an_fpga_copy_of_a_config_is_served_as_written() {
    let repository = edited_models(
        r#""input", data_type: TYPE_FP32"#,
        r#""input_DataConverter:ap_fixed<16,6>", data_type: TYPE_UINT16"#,
    );
    let program = Program::start(repository.path(), &[]).unwrap();
    let output = infer_bits(&program, "input_DataConverter:ap_fixed<16,6>", 0xfa00).await;
    assert!((bytemuck::pod_read_unaligned::<f32>(&output) + 1.5).abs() < 1e-5);
}

#[test]
fn emulation_that_would_do_less_than_was_asked_does_not_start() {
    let error = |flags| Program::start(&models(), flags).unwrap_err();
    assert_mentions(&error(&["--converter", "fp17"]), &["`fp17`", "fp16, bf16"]);
    assert_mentions(&error(&["--converter", "inptu=fp16"]), &["`inptu`"]);
    assert_mentions(
        &error(&["--fpga", "--model", "deepmet"]),
        &["no tensor has a converter"],
    );

    for (from, to) in [
        ("sonic.converter.input", "sonic.converter.inptu"),
        ("FloatApFixed16F6Converter", "fp17"),
    ] {
        let repository = edited_models(from, to);
        let error = Program::start(repository.path(), &["--fpga", "--model", FACILE]).unwrap_err();
        assert_mentions(&error, &["config.pbtxt", to]);
    }
}
