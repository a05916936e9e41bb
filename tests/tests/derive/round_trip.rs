//! Every datatype and kind of shape, through real Triton and back.

use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use fastrand::Rng;
use sonic_proto::inference::SystemSharedMemoryStatusRequest;
use sonic_runtime::SonicModel;
use sonic_runtime::tensor::{StringEntries, f16};
use sonic_tests::Triton;

use crate::triton::{client, on_triton, shared_triton, stubs};

#[derive(SonicModel)]
#[sonic(config = "configs/datatypes")]
struct Datatypes;

#[derive(SonicModel)]
#[sonic(config = "configs/shapes")]
struct Shapes;

#[derive(SonicModel)]
#[sonic(config = "configs/describe")]
struct Describe;

#[derive(SonicModel)]
#[sonic(config = "configs/optional")]
struct Optional;

#[derive(SonicModel)]
#[sonic(config = "configs/ragged")]
struct Ragged;

#[derive(SonicModel)]
#[sonic(config = "configs/unbatched")]
struct Unbatched;

#[derive(SonicModel)]
#[sonic(config = "configs/rows")]
struct Rows;

#[derive(SonicModel)]
#[sonic(config = "configs/tau")]
struct Tau;

#[derive(SonicModel)]
#[sonic(config = "configs/pipeline")]
struct Pipeline;

#[derive(SonicModel)]
#[sonic(config = "configs/unbatched", prefix = "Flags", version = "1", outputs = ["flags_out"])]
#[sonic(
    input("nodes", rename = "graph"),
    output("flags_out", rename = "answer")
)]
struct WithOptions;

/// Fills it with random bits, so floats get subnormals and NaNs with payloads, and returns those.
fn scramble<T: Pod>(rng: &mut Rng, values: &mut [T]) -> Vec<u8> {
    let bytes = cast_slice_mut(values);
    rng.fill(bytes);
    bytes.to_vec()
}

fn texts(entries: StringEntries<'_>) -> Vec<String> {
    let elements = entries.iter().flat_map(|entry| entry.iter());
    elements
        .map(|bytes| String::from_utf8(bytes.to_vec()).unwrap())
        .collect()
}

#[test]
fn every_datatype_comes_back_bit_for_bit() {
    on_triton::<Datatypes>(|model, _| {
        let rng = &mut Rng::with_seed(1);
        let mut inputs = model.inputs();
        let words: [&[u8]; 6] = [
            b"",
            b"plain",
            "größe".as_bytes(),
            b"\0in\0side",
            b"\xff\xfe",
            &vec![7; 70_000],
        ];
        let mut sent = Vec::new();
        for index in 0..3 {
            let entry = inputs.push();
            entry.bool[1][index] = true;
            entry.string.set(&words).unwrap();
            sent.push([
                scramble(rng, entry.uint8),
                scramble(rng, entry.uint16),
                scramble(rng, entry.uint32),
                scramble(rng, entry.uint64),
                scramble(rng, entry.int8),
                scramble(rng, entry.int16),
                scramble(rng, entry.int32),
                scramble(rng, entry.int64),
                scramble(rng, entry.fp16),
                scramble(rng, entry.bf16),
                scramble(rng, entry.fp32),
                scramble(rng, entry.fp64),
            ]);
        }

        let outputs = model.infer_blocking(inputs).unwrap();
        assert_eq!(outputs.len(), 3);
        for (index, sent) in sent.iter().enumerate() {
            let received = [
                bytes_of(&outputs.uint8_out()[index]),
                bytes_of(&outputs.uint16_out()[index]),
                bytes_of(&outputs.uint32_out()[index]),
                bytes_of(&outputs.uint64_out()[index]),
                bytes_of(&outputs.int8_out()[index]),
                bytes_of(&outputs.int16_out()[index]),
                bytes_of(&outputs.int32_out()[index]),
                bytes_of(&outputs.int64_out()[index]),
                bytes_of(&outputs.fp16_out()[index]),
                bytes_of(&outputs.bf16_out()[index]),
                bytes_of(&outputs.fp32_out()[index]),
                bytes_of(&outputs.fp64_out()[index]),
            ];
            assert_eq!(*sent, received);
            assert_eq!(
                outputs.bool_out()[index],
                [[false; 3], [0, 1, 2].map(|i| i == index)]
            );
            assert!(outputs.string_out().at(index).iter().eq(words));
        }
    });
}

/// An echo would hide a mistake that is made in both directions.
#[test]
fn the_model_reads_the_values_and_shapes_that_were_written() {
    on_triton::<Describe>(|model, _| {
        let mut inputs = model.inputs();
        let DescribeEntry {
            half,
            flags,
            columns,
            cube,
            words,
        } = inputs.push();
        *half = [f16::from_f32(1.5), f16::MAX];
        flags[1] = true;
        let [first, second] = columns.shape([3]).unwrap().into_parts();
        first.copy_from_slice(&[1, 2, 3]);
        second[2] = i64::MIN;
        cube.shape_ndarray([1, 3]).unwrap()[[0, 1, 2]] = 9;
        words.set(&["a", "bc"]).unwrap();

        let seen = "columns=[[1, 2, 3], [0, 0, -9223372036854775808]] cube=[[[0, 0, 0], [0, 0, 9]]] \
            flags=[False, True] half=[1.5, 65504.0] words=[b'a', b'bc']";
        assert_eq!(texts(model.infer_blocking(inputs).unwrap().seen()), [seen]);
    });
}

#[test]
fn entries_of_different_shapes_are_grouped_and_keep_their_order() {
    on_triton::<Shapes>(|model, client| {
        let rng = &mut Rng::with_seed(2);
        let mut inputs = model.inputs();
        let sizes = [2, 5, 0, 2, 5, 2];
        let mut sent = Vec::new();
        for (n, id) in sizes.into_iter().zip(0..) {
            let entry = inputs.push();
            entry.words.set([n], &vec![id.to_string(); 2 * n]).unwrap();
            *entry.scalar = [id];
            sent.push([
                scramble(rng, entry.flat.shape([n]).unwrap()),
                scramble(rng, entry.rows.shape([n]).unwrap()),
                scramble(rng, entry.columns.shape([n]).unwrap().as_flat_mut()),
                scramble(rng, entry.image.shape([n, 4]).unwrap().as_flat_mut()),
                scramble(rng, entry.mixed.shape([3, n]).unwrap().as_flat_mut()),
                scramble(rng, entry.deep),
                scramble(rng, entry.reshaped),
            ]);
        }

        let outputs = model.infer_blocking(inputs).unwrap();
        assert_eq!(client.stats().requests, 3);
        assert_eq!(outputs.scalar_out(), [[0], [1], [2], [3], [4], [5]]);
        for (index, n) in sizes.into_iter().enumerate() {
            let received: [&[u8]; 7] = [
                cast_slice(outputs.flat_out().at(index)),
                cast_slice(outputs.rows_out().at(index)),
                cast_slice(outputs.columns_out().flat(index)),
                outputs.image_out().flat(index),
                cast_slice(outputs.mixed_out().flat(index)),
                bytes_of(&outputs.deep_out()[index]),
                bytes_of(&outputs.reshaped_out()[index]),
            ];
            assert_eq!(sent[index], received);
            assert_eq!(outputs.image_out().ndarray(index).shape(), [n, 4, 3]);
            assert_eq!(outputs.mixed_out().dims(index), [2, 3, 2, n, 1]);
            let words = outputs.words_out().at(index);
            assert_eq!(words.dims(), [n, 2]);
            assert!(words.iter().eq(vec![index.to_string().as_bytes(); 2 * n]));
        }
    });
}

#[test]
fn an_optional_input_is_sent_only_for_the_entries_that_give_it() {
    on_triton::<Optional>(|model, _| {
        let mut inputs = model.inputs();
        *inputs.push().base = [1];
        *inputs.push().offsets.include() = [2, 3];
        inputs.push().more.set(&[4]).unwrap();
        *inputs.push().base = [5];

        let seen = [
            "base=[1]",
            "base=[0] offsets=[2, 3]",
            "base=[0] more=[4]",
            "base=[5]",
        ];
        assert_eq!(texts(model.infer_blocking(inputs).unwrap().seen()), seen);
    });
}

#[test]
fn ragged_entries_keep_their_own_lengths() {
    on_triton::<Ragged>(|model, _| {
        let sent: [&[f32]; 4] = [&[1.0, 2.0, 3.0], &[4.0], &[5.0, 6.0], &[7.0]];
        let mut inputs = model.inputs();
        for hits in sent {
            inputs.push().hits.set(hits).unwrap();
        }
        let outputs = model.infer_blocking(inputs).unwrap();
        assert_eq!(outputs.hits_out().iter().collect::<Vec<_>>(), sent);
    });
}

#[test]
fn a_model_with_no_batch_axis_gets_one_request_for_each_entry() {
    on_triton::<Unbatched>(|model, client| {
        let sent: [&[[f32; 2]]; 3] = [&[[1.0, 2.0]], &[[3.0, 4.0]], &[[5.0, 6.0], [7.0, 8.0]]];
        let mut inputs = model.inputs();
        for nodes in sent {
            inputs.push().nodes.set(nodes).unwrap();
        }
        let outputs = model.infer_blocking(inputs).unwrap();
        assert_eq!(outputs.nodes_out().iter().collect::<Vec<_>>(), sent);
        assert_eq!(client.stats().requests, 3);
    });
}

#[test]
fn three_times_the_largest_batch_is_split_in_three() {
    on_triton::<Rows>(|model, client| {
        let mut sent = [[0.0; 3]; 24];
        Rng::with_seed(3).fill(bytes_of_mut(&mut sent));
        let mut inputs = model.inputs();
        inputs.extend_from_slice(&sent[..10]);
        *inputs.push().row = sent[10];
        inputs.extend(&sent[11..20]);
        inputs.extend(sent[20..].iter().copied());

        let outputs = model.infer_blocking(inputs).unwrap();
        assert_eq!(cast_slice::<_, u8>(outputs.row_out()), bytes_of(&sent));
        assert_eq!(client.stats().requests, 3);
    });
}

#[test]
fn no_entries_make_no_request() {
    on_triton::<Rows>(|model, client| {
        assert!(
            model
                .infer_blocking(model.inputs())
                .unwrap()
                .row_out()
                .is_empty()
        );
        assert_eq!(client.stats().requests, 0);
    });
}

#[test]
fn an_ensemble_is_called_by_its_own_signature() {
    on_triton::<Pipeline>(|model, _| {
        let mut sent = [[0.0; 3]; 24];
        Rng::with_seed(4).fill(bytes_of_mut(&mut sent));
        let mut inputs = model.inputs();
        inputs.extend_from_slice(&sent);
        let outputs = model.infer_blocking(inputs).unwrap();
        assert_eq!(cast_slice::<_, u8>(outputs.last()), bytes_of(&sent));
    });
}

#[test]
fn renamed_and_selected_tensors_keep_their_wire_names() {
    on_triton::<WithOptions>(|model, client| {
        let mut inputs = model.inputs();
        let FlagsEntry { graph, flags } = inputs.push();
        graph.shape([10_000]).unwrap();
        *flags = [true, false];
        assert_eq!(
            model.infer_blocking(inputs).unwrap().answer(),
            [[true, false]]
        );
        assert!(
            client.stats().bytes_received < 1000,
            "`nodes_out` was sent too"
        );
    });
}

fn registered_regions(triton: &Triton) -> usize {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut server = stubs(triton).await;
        let status = server.system_shared_memory_status(SystemSharedMemoryStatusRequest::default());
        status.await.unwrap().into_inner().regions.len()
    })
}

#[test]
fn forty_deeptau_entries_come_back_bit_for_bit() {
    let Some(triton) = shared_triton() else {
        return;
    };
    let sizes = [
        47,
        121 * 86,
        121 * 64,
        121 * 38,
        441 * 86,
        441 * 64,
        441 * 38,
    ];
    let mut sent = sizes.map(|size| vec![0.0_f32; 40 * size]);
    let rng = &mut Rng::with_seed(5);
    let bytes = sent.each_mut().map(|values| scramble(rng, values));
    assert_eq!(bytes.iter().map(Vec::len).sum::<usize>(), 40 * 422_812);
    let slices = TauSlices {
        tau: sent[0].as_chunks().0,
        inner_egamma: grids(&sent[1]),
        inner_muon: grids(&sent[2]),
        inner_hadrons: grids(&sent[3]),
        outer_egamma: grids(&sent[4]),
        outer_muon: grids(&sent[5]),
        outer_hadrons: grids(&sent[6]),
    };

    for shared_memory in [false, true] {
        let client = client(&triton, shared_memory);
        let model = client.model_blocking::<Tau>().unwrap();
        let mut inputs = model.inputs();
        let uneven = TauSlices {
            tau: &slices.tau[1..],
            ..slices
        };
        let error = inputs.extend_from_slices(&uneven).unwrap_err().to_string();
        assert!(
            error.contains("40 entries were given, but 39 for `tau`"),
            "{error}"
        );
        inputs.extend_from_slices(&slices).unwrap();

        let outputs = model.infer_blocking(inputs).unwrap();
        let received = [
            outputs.tau_out().as_flattened(),
            flat(outputs.inner_egamma_out()),
            flat(outputs.inner_muon_out()),
            flat(outputs.inner_hadrons_out()),
            flat(outputs.outer_egamma_out()),
            flat(outputs.outer_muon_out()),
            flat(outputs.outer_hadrons_out()),
        ];
        assert!(
            bytes == received.map(cast_slice::<_, u8>),
            "shared memory: {shared_memory}"
        );
        assert!(!shared_memory || registered_regions(&triton) > 0);
        client.close_blocking();
    }
}

fn grids<const SIDE: usize, const DEPTH: usize>(flat: &[f32]) -> &[[[[f32; DEPTH]; SIDE]; SIDE]] {
    flat.as_chunks().0.as_chunks().0.as_chunks().0
}

fn flat<const SIDE: usize, const DEPTH: usize>(grids: &[[[[f32; DEPTH]; SIDE]; SIDE]]) -> &[f32] {
    grids.as_flattened().as_flattened().as_flattened()
}
