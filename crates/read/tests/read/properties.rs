//! Whatever a library writes reads back unchanged, and no damage makes a reader panic.

use hedgerow_read::WordVectors;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

const SAMPLES: [&[u8]; 9] = [
    b"Title\ntext,label\n\"a, \"\"b\"\"\nc\",x\nd e f,y|z\n",
    b"id;date;x;label\na;01.02.2024 12:30;1,5;u\na;2024Q1;2;u\n",
    b"1\t0.5\tNaN\n2\t1\t3\n",
    b"{\"text\":\"a b\",\"label\":[\"x\",1]}\n{\"text\":\"d\",\"m\":{\"a\":NaN}}\n",
    b"[\n{\"v\":[1,2],\"label\":1},\n{\"v\":[3,4],\"label\":2}]",
    b"__label__a __label__b one two\n",
    b"(2 (1 (1 x)) (2 y))\n( (S (NP a)\n (VP b)))\n",
    b"@problemName x\n@classLabel true a\n@data\n1,?:3,4:a\n",
    b"\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02abcd",
];

/// A tree over the words `w`, with a chain of single children here and there.
fn tree() -> impl Strategy<Value = String> {
    Just("(1 w)".to_owned()).prop_recursive(6, 30, 3, |inner| {
        vec(inner, 1..4).prop_map(|children| format!("(2 {})", children.join(" ")))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn written_tables_read_back(texts in vec("[a,;|\t\"'\n é字\\\\]{0,12}", 1..8), delimiter in prop::sample::select(&b",;\t"[..])) {
        // Between tabs, a cell with both tabs and line breaks can spell whole rows, and is then read as rows.
        prop_assume!(delimiter != b'\t' || !texts.iter().any(|text| text.contains('\t') && text.contains('\n')));
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["id", "text", "label"]).unwrap();
        texts.iter().for_each(|text| writer.write_record(["7", text, "x"]).unwrap());
        let expected: Vec<String> = texts.iter().map(|text| format!("7: {text}")).collect();
        let schema = read(CLEAN).schema;
        prop_assert_eq!(&rows_of("a.csv", writer.into_inner().unwrap(), &schema), &expected);
        let records: Vec<_> = texts.iter().map(|text| serde_json::json!({"id": 7, "text": text})).collect();
        prop_assert_eq!(&rows_of("a.json", serde_json::to_vec_pretty(&records).unwrap(), &schema), &expected);
    }

    #[test]
    fn written_numbers_read_back(values in vec(-1e7f32..1e7, 2..6)) {
        let joined = |between: &str| values.iter().map(f32::to_string).collect::<Vec<_>>().join(between);
        let series = format!("[{values:?}]");
        prop_assert_eq!(&inputs(&read(format!("@classLabel true a\n@data\n{}:a", joined(","))))[0], &series);
        prop_assert_eq!(&inputs(&read(format!("1\t{}\t0,5", joined("\t").replace('.', ","))))[0], &series.replace("]]", ", 0.5]]"));
        let vectors = WordVectors::read(Scratch::new().write("v", format!("word {}", joined(" ")))).unwrap().vectors;
        prop_assert_eq!(vectors.values(), values);
    }

    #[test]
    fn written_dates_read_back(second in 0..2_000_000_000i64, format in prop::sample::select(&["%FT%TZ", "%d.%m.%Y %T", "%b %d, %Y %I:%M:%S %p", "%Y/%m/%d %T %z"][..])) {
        let content = format!("text;label;when\na;b;{}", jiff::Timestamp::from_second(second).unwrap().strftime(format));
        let data = read_with(content, &options(|o| o.time = Some("when".into()))).unwrap();
        prop_assert_eq!(data.examples[0].time, Some(second as f64));
    }

    #[test]
    fn a_tree_breaks_between_all_its_words_and_skips_no_depth(tree in tree()) {
        let data = read(format!("(0 {tree})"));
        let Input::Text(hedgerow_core::data::Text { parse: Some(breaks), .. }) = &data.examples[0].input else { panic!("no tree") };
        prop_assert!(breaks.iter().map(|cut| cut.at as usize).eq((1..tree.matches('w').count()).map(|word| 2 * word)));
        prop_assert!(breaks.iter().all(|cut| cut.depth == 2 || breaks.iter().any(|other| other.depth + 1 == cut.depth)));
    }

    #[test]
    fn damage_gives_examples_or_a_placed_error(edits in vec((any::<prop::sample::Index>(), prop::sample::select(&b"\0\n\t\",:;()[]{}|@. 19a\xff"[..])), 1..5)) {
        let scratch = Scratch::new();
        scratch.write("labels", b"\0\0\x08\x01\0\0\0\x02\x01\x02");
        for sample in SAMPLES {
            let mut content = sample.to_vec();
            edits.iter().for_each(|(at, byte)| content[at.index(sample.len())] = *byte);
            let path = scratch.write("images", content);
            match Dataset::read(&path, &ReadOptions::default()) {
                Ok(data) => prop_assert!(data.examples.iter().all(|example| example.input.kind() == data.schema.kind && example.target != Target::Unknown)),
                Err(error) => prop_assert!(error.to_string().starts_with(scratch.0.path().to_str().unwrap())),
            }
        }
    }
}
