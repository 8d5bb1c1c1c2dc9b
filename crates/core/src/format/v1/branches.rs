//! Format 1 gave each block of a network's weights an offset and a shape. The blocks always lay in the order
//! in which the layers are built, so the hyperparameters in their shapes are all that is kept.

use serde_json::{Value, json};

use super::{Migration, each, typed, variant};

impl Migration<'_> {
    pub(super) fn branch(&mut self, old: &Value) -> Value {
        match variant(old) {
            ("Regional", branch) => typed("regional", regional(&branch["network"])),
            ("Lexical", branch) => typed("lexical", regional(&branch["network"])),
            ("Idn", branch) => typed("idn", idn(branch)),
            ("Ngrams", linear) => typed("ngrams", linear.clone()),
            ("Grams", branch) => typed("token_ngrams", branch["linear"].clone()),
            ("Windows", branch) => typed("token_cnn", network(&branch["network"], json!({}))),
            ("Tuned", branch) => typed("lora", self.lora(branch)),
            _ => Value::Null,
        }
    }

    fn lora(&mut self, old: &Value) -> Value {
        let layers = &old["adapters"]["layers"];
        json!({
            "backbone": self.encoder(&old["backbone"]),
            "rank": layers[0][0]["down"]["columns"],
            "gains": each(layers, |adapters| each(adapters, |adapter| adapter["gain"].clone())),
            "centre": old["centre"],
            "scale": old["scale"],
            "outputs": old["head"]["bias"]["columns"],
            "weights": old["weights"],
        })
    }
}

fn network(old: &Value, body: Value) -> Value {
    let input_layer = match variant(&old["reader"]) {
        ("Given", fields) => typed("given", fields.clone()),
        ("Learned", fields) => typed("learned", fields.clone()),
        _ => Value::Null,
    };
    json!({
        "input_layer": input_layer,
        "body": body,
        "outputs": old["head"]["bias"]["columns"],
        "weights": old["weights"],
    })
}

fn regional(old: &Value) -> Value {
    let body = &old["body"];
    let shape = json!({
        "depth": body["depth"],
        "filters": body["convolution"]["bias"]["columns"],
        "hidden": body["lstm"]["recurrent"]["rows"],
        "attention": !body["attention"].is_null(),
    });
    network(old, shape)
}

pub(super) fn idn(old: &Value) -> Value {
    let convolutions = &old["network"]["body"]["convolutions"];
    let convolution = |old: &Value| json!({ "kernel": old["kernel"], "filters": old["filters"]["rows"] });
    let shape = json!({
        "convolutions": each(convolutions, convolution),
        "cells": convolutions[2]["pooling"]["Cells"],
    });
    let stored = &old["neighbourhood"];
    json!({
        "network": network(&old["network"], shape),
        "keys": stored["keys"],
        "responses": stored["responses"],
        "neighbours": stored["neighbours"],
    })
}
