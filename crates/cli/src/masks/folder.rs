//! The folder that masks are written to. The only files that it replaces are masks that hedgerow wrote.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::path::{Component, Path, PathBuf};

use hedgerow::{Error, Id, Image, Result};
use image::DynamicImage;

/// The PNG text that marks a mask as ours.
const SIGNATURE: (&str, &str) = ("Software", "hedgerow");

pub struct Folder<'a> {
    path: &'a Path,
    /// The names given out so far, in lower case, which some file systems do not tell apart.
    taken: HashSet<String>,
}

impl<'a> Folder<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        fs::create_dir_all(path).map_err(|cause| Error::io(path, cause).with_help("give -o a folder"))?;
        Ok(Self { path, taken: HashSet::new() })
    }

    /// Saves the mask of `image`, and says where.
    pub fn save(&mut self, id: &Id, image: &Image, mask: &DynamicImage) -> Result<PathBuf> {
        let stem = stem(id, image);
        let names =
            (1..).map(|copy| if copy == 1 { format!("{stem}.png") } else { format!("{stem}-{copy}.png") });
        let name = names.into_iter().find(|name| self.taken.insert(name.to_lowercase()));
        let path = self.path.join(name.expect("the names never end"));
        let is_input =
            matches!(image, Image::File(input) if same_file::is_same_file(input, &path).unwrap_or(false));
        if is_input || !is_replaceable(&path) {
            return Err(Error::data("this file was not overwritten; give -o another folder").in_file(path));
        }
        write(&path, mask).map_err(|cause| Error::io(&path, cause))?;
        Ok(path)
    }
}

/// The picture's path from the folder of data, or else its name, without the extension. It never leads out
/// of the folder of masks, whatever the id holds.
fn stem(id: &Id, image: &Image) -> String {
    let (Image::File(file), id) = (image, PathBuf::from(id.to_string())) else {
        return id.to_string().replace(|c: char| !c.is_alphanumeric(), "_");
    };
    let is_relative = file.ends_with(&id) && id.components().all(|part| matches!(part, Component::Normal(_)));
    let path = match is_relative && id.file_name().is_some() {
        true => id.strip_prefix("images").unwrap_or(&id),
        false => Path::new(file.file_name().unwrap_or_default()),
    };
    path.with_extension("").display().to_string()
}

fn is_replaceable(path: &Path) -> bool {
    let is_ours = || {
        let reader = png::Decoder::new(BufReader::new(File::open(path).ok()?)).read_info().ok()?;
        Some(reader.info().uncompressed_latin1_text.iter().any(|it| (&*it.keyword, &*it.text) == SIGNATURE))
    };
    match fs::symlink_metadata(path) {
        Ok(metadata) => metadata.is_file() && is_ours() == Some(true),
        Err(cause) => cause.kind() == ErrorKind::NotFound,
    }
}

fn write(path: &Path, mask: &DynamicImage) -> anyhow::Result<()> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, mask.width(), mask.height());
    encoder.set_color(match mask.color().channel_count() {
        1 => png::ColorType::Grayscale,
        3 => png::ColorType::Rgb,
        _ => png::ColorType::Rgba,
    });
    let deep: Option<Vec<u8>> = mask
        .as_flat_samples_u16()
        .map(|flat| flat.samples.iter().flat_map(|value| value.to_be_bytes()).collect());
    encoder.set_depth(if deep.is_some() { png::BitDepth::Sixteen } else { png::BitDepth::Eight });
    encoder.set_compression(png::Compression::Fast);
    encoder.add_text_chunk(SIGNATURE.0.into(), SIGNATURE.1.into())?;
    let mut writer = encoder.write_header()?;
    writer.write_image_data(deep.as_deref().unwrap_or(mask.as_bytes()))?;
    writer.finish()?;
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(path, bytes)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_inside_the_folder_and_never_collide() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = Folder::create(root.path()).unwrap();
        let mask = image::ImageBuffer::from_pixel(2, 3, image::Luma([300u16])).into();
        for (id, file, name) in [
            ("images/a.jpg", "data/images/a.jpg", "a.png"),
            ("images/A.png", "data/images/A.png", "A-2.png"),
            ("day 1/b.2.jpg", "data/day 1/b.2.jpg", "day 1/b.2.png"),
            ("../c.jpg", "data/../c.jpg", "c.png"),
            ("/data/d.jpg", "/data/d.jpg", "d.png"),
            ("", "data/e.jpg", "e.png"),
        ] {
            let path = folder.save(&Id::Name(id.into()), &Image::File(file.into()), &mask).unwrap();
            assert_eq!(path, root.path().join(name));
            assert_eq!(image::open(path).unwrap(), mask);
        }
    }
}
