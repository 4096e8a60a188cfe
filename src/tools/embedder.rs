//! A BERT sentence-embedding model, such as all-MiniLM-L6-v2, run in process: WordPiece, the encoder, mean pooling.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ndarray::{Array1, Array2, Axis, s};
use safetensors::SafeTensors;
use serde::Deserialize;

use super::client;
use crate::understand::Embedder;
use crate::value::simplified;

const FILES: [&str; 3] = ["config.json", "vocab.txt", "model.safetensors"];
const MOST_TOKENS: usize = 256;
const LARGEST_FILE: usize = 1 << 30;

#[derive(Deserialize)]
struct Shape {
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f32,
}

/// A weight and its bias: a linear layer, or a normalisation.
struct Affine<W>(W, Array1<f32>);

struct Layer {
    /// Query, key, value, attention output, intermediate, output.
    linear: Vec<Affine<Array2<f32>>>,
    norms: Vec<Affine<Array1<f32>>>,
}

struct Bert {
    shape: Shape,
    vocabulary: HashMap<String, usize>,
    /// Of words, positions and token types.
    tables: Vec<Array2<f32>>,
    norm: Affine<Array1<f32>>,
    layers: Vec<Layer>,
}

/// `name` is a folder, or a model on Hugging Face, which is downloaded into the user's cache on first use.
pub fn load(name: &str) -> Result<Box<dyn Embedder>, String> {
    let folder = if Path::new(name).is_dir() { PathBuf::from(name) } else { fetched(name)? };
    let read =
        |file: &str| std::fs::read(folder.join(file)).map_err(|why| format!("{}: {why}", folder.join(file).display()));
    let shape: Shape = serde_json::from_slice(&read(FILES[0])?).map_err(|why| format!("{name}: config.json: {why}"))?;
    let vocabulary: HashMap<String, usize> =
        String::from_utf8_lossy(&read(FILES[1])?).lines().map(str::to_owned).zip(0..).collect();
    let bytes = read(FILES[2])?;
    let tensors = SafeTensors::deserialize(&bytes).map_err(|why| format!("{name}: {why}"))?;
    let matrix = |key: String| {
        let view = tensors.tensor(&key).map_err(|_| format!("{name} is not a BERT model: it has no `{key}`"))?;
        let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        Array2::from_shape_vec((view.shape()[0], view.shape().get(1).copied().unwrap_or(1)), values)
            .map_err(|_| format!("{name}: `{key}` is not 32-bit"))
    };
    let linear = |key: String| {
        Ok::<_, String>(Affine(matrix(format!("{key}.weight"))?, matrix(format!("{key}.bias"))?.into_flat()))
    };
    let norm =
        |key: String| linear(format!("{key}.LayerNorm")).map(|Affine(weight, bias)| Affine(weight.into_flat(), bias));
    let layer = |index: usize| {
        let parts = [
            "attention.self.query",
            "attention.self.key",
            "attention.self.value",
            "attention.output.dense",
            "intermediate.dense",
            "output.dense",
        ];
        let linear =
            parts.iter().map(|part| linear(format!("encoder.layer.{index}.{part}"))).collect::<Result<_, _>>()?;
        Ok(Layer {
            linear,
            norms: ["attention.output", "output"]
                .iter()
                .map(|part| norm(format!("encoder.layer.{index}.{part}")))
                .collect::<Result<_, _>>()?,
        })
    };
    let tables: Vec<Array2<f32>> = ["word", "position", "token_type"]
        .iter()
        .map(|table| matrix(format!("embeddings.{table}_embeddings.weight")))
        .collect::<Result<_, _>>()?;
    if vocabulary.values().any(|id| *id >= tables[0].nrows()) || tables[1].nrows() < MOST_TOKENS + 2 {
        return Err(format!("{name}: the vocabulary does not fit the weights"));
    }
    let layers = (0..shape.num_hidden_layers).map(layer).collect::<Result<_, String>>()?;
    Ok(Box::new(Bert { shape, vocabulary, tables, norm: norm("embeddings".to_owned())?, layers }))
}

fn fetched(name: &str) -> Result<PathBuf, String> {
    let name = if name.contains('/') { name.to_owned() } else { format!("sentence-transformers/{name}") };
    if name.split('/').count() != 2 || name.starts_with(['.', '/']) {
        return Err(format!("{name} is neither a folder nor a model's name"));
    }
    let folder =
        dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("askflow/models").join(name.replace('/', "--"));
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
    for file in FILES.into_iter().filter(|file| !folder.join(file).is_file()) {
        let mut partial = std::fs::create_dir_all(&folder)
            .and_then(|()| tempfile::NamedTempFile::new_in(&folder))
            .map_err(|why| format!("{}: {why}", folder.display()))?;
        client::download(&format!("{hub}/{name}/resolve/main/{file}"), LARGEST_FILE, &mut partial, &mut |_, _| {})?;
        partial.persist(folder.join(file)).map_err(|why| why.to_string())?;
    }
    Ok(folder)
}

impl Bert {
    fn tokens(&self, text: &str) -> Vec<usize> {
        let id = |piece: &str| self.vocabulary.get(piece).copied();
        let spaced: String = text
            .chars()
            .take(8 * MOST_TOKENS)
            .map(|c| {
                if c.is_alphanumeric() || c.is_whitespace() {
                    simplified(&c.to_string()).into()
                } else {
                    format!(" {c} ")
                }
            })
            .collect();
        let pieces = |word: &str| {
            let (mut found, mut start) = (Vec::new(), 0);
            while start < word.len() {
                let known = |end: usize| {
                    Some((end, id(&format!("{}{}", if start == 0 { "" } else { "##" }, word.get(start..end)?))?))
                };
                let (end, piece) = (start + 1..=word.len().min(start + 100)).rev().find_map(known)?;
                found.push(piece);
                start = end;
            }
            Some(found)
        };
        let inner = spaced
            .split_whitespace()
            .flat_map(|word| pieces(word).unwrap_or_else(|| id("[UNK]").into_iter().collect()))
            .take(MOST_TOKENS);
        id("[CLS]").into_iter().chain(inner).chain(id("[SEP]")).collect()
    }

    fn normalized(&self, mut states: Array2<f32>, Affine(weight, bias): &Affine<Array1<f32>>) -> Array2<f32> {
        for mut row in states.rows_mut() {
            let (mean, spread) = (row.mean().unwrap_or(0.0), (row.var(0.0) + self.shape.layer_norm_eps).sqrt());
            row.mapv_inplace(|value| (value - mean) / spread);
        }
        states * weight + bias
    }

    fn encode(&self, states: Array2<f32>, layer: &Layer) -> Array2<f32> {
        let apply = |index: usize, input: &Array2<f32>| input.dot(&layer.linear[index].0.t()) + &layer.linear[index].1;
        let ([query, key, value], size) =
            ([0, 1, 2].map(|index| apply(index, &states)), states.ncols() / self.shape.num_attention_heads);
        let mut mixed = Array2::zeros(states.raw_dim());
        for head in (0..self.shape.num_attention_heads).map(|head| s![.., head * size..(head + 1) * size]) {
            let mut weights = query.slice(head).dot(&key.slice(head).t()) / (size as f32).sqrt();
            for mut row in weights.rows_mut() {
                let most = row.fold(f32::MIN, |most, value| most.max(*value));
                row.mapv_inplace(|value| (value - most).exp());
                row /= row.sum();
            }
            mixed.slice_mut(head).assign(&weights.dot(&value.slice(head)));
        }
        let attended = self.normalized(apply(3, &mixed) + states, &layer.norms[0]);
        let gelu = |x: f32| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh());
        self.normalized(apply(5, &apply(4, &attended).mapv(gelu)) + attended, &layer.norms[1])
    }
}

impl Embedder for Bert {
    fn embed(&self, text: &str) -> Vec<f32> {
        let tokens = self.tokens(text);
        let states = self.tables[0].select(Axis(0), &tokens)
            + self.tables[1].slice(s![..tokens.len(), ..])
            + self.tables[2].row(0);
        let sum = self
            .layers
            .iter()
            .fold(self.normalized(states, &self.norm), |states, layer| self.encode(states, layer))
            .sum_axis(Axis(0));
        let length = sum.dot(&sum).sqrt().max(f32::MIN_POSITIVE);
        (sum / length).to_vec()
    }
}
