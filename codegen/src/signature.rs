//! Builds, as the program runs, the signature that a model's bindings declare as a constant.

use sonic_runtime::__private::{Signature, TensorSpec};
use sonic_schema::{Dim, Model, SignatureCall, TensorCall};

/// It is leaked, as a client wants it for good.
pub(crate) fn of(model: &Model) -> &'static Signature {
    let model: &'static Model = Box::leak(Box::new(model.clone()));
    let described = model.signature();
    let [inputs, outputs] = [described.inputs, described.outputs]
        .map(|tensors| &*tensors.into_iter().map(spec).collect::<Vec<_>>().leak());
    let call = |signature: Signature, call| match call {
        SignatureCall::Checksums(checksums) => {
            let pairs = checksums
                .into_iter()
                .map(|(key, digest)| (&*key.leak(), digest));
            signature.checksums(pairs.collect::<Vec<_>>().leak())
        }
        SignatureCall::Version(version) => signature.version(version),
        SignatureCall::Preprocess(hash) => signature.preprocess(hash.leak()),
        SignatureCall::Sequence(id) => signature.sequence(id),
        SignatureCall::Decoupled => signature.decoupled(),
    };
    let new = Signature::new(described.name, described.max_batch_size, inputs, outputs);
    Box::leak(Box::new(described.calls.into_iter().fold(new, call)))
}

fn spec(described: sonic_schema::TensorSpec<'static>) -> TensorSpec {
    let size = |dim: &Dim| dim.size().and_then(|size| size.try_into().ok());
    let dims = described.dims.iter().map(|dim| size(dim).unwrap_or(-1));
    let call = |spec: TensorSpec, call| match call {
        TensorCall::Optional => spec.optional(),
        TensorCall::ConfigConverter(name) => spec.config_converter(name),
    };
    let new = TensorSpec::new(
        described.name,
        described.element,
        dims.collect::<Vec<_>>().leak(),
    );
    described.calls.into_iter().fold(new, call)
}

#[cfg(test)]
mod tests {
    use sonic_runtime::{AnyModel, SonicModel};
    use sonic_schema::{Config, Model, Options, ParseOptions};

    #[derive(SonicModel)]
    #[sonic(config = "tests/models/everything/config.pbtxt", version = "2")]
    struct Everything;

    #[derive(SonicModel)]
    #[sonic(config = "../models/particlenet_AK4/config.pbtxt")]
    #[sonic(preprocess = "../models/particlenet_AK4/preprocess.json")]
    struct Tagger;

    fn built(folder: &str, options: &Options) -> String {
        let config = Config::load(folder, ParseOptions::default()).unwrap();
        format!("{:?}", super::of(&Model::new(&config, options).unwrap()))
    }

    #[test]
    fn it_is_the_one_that_the_derive_declares() {
        let versioned = Options {
            version: Some("2".to_owned()),
            ..Options::default()
        };
        let everything = built("tests/models/everything", &versioned);
        assert_eq!(
            everything,
            format!("{:?}", <Everything as AnyModel>::SIGNATURE)
        );
        assert!(everything.contains(r#"[("MD5:2/model.py", "aa"), ("weights", "bb")]"#));

        let with_features = Options {
            preprocess: Some("../models/particlenet_AK4/preprocess.json".into()),
            ..Options::default()
        };
        assert_eq!(
            built("../models/particlenet_AK4", &with_features),
            format!("{:?}", <Tagger as SonicModel>::SIGNATURE)
        );
    }
}
