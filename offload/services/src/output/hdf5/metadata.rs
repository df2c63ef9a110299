//! One complete copy of a file's metadata, by the conventions of NetCDF-4.

use super::contents::{Contents, Dataset, Dimension};
use super::encode::{self, Message, UNDEFINED};
use crate::array::ElementType;
use crate::output::attribute::{Attributes, Value};

/// Where each object of a copy starts: the root group, the heap, the datasets, the dimensions that
/// have no values, and the complex types. The last is their end. Only a declaration changes that.
pub fn offsets(contents: &Contents) -> Vec<u64> {
    let nowhere = vec![0; 4 + contents.datasets.len() + contents.dimensions.len()];
    let sizes = objects(contents, &nowhere, &nowhere).into_iter().map(|object| object.len() as u64);
    sizes.chain([0]).scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect()
}

/// The objects for these `addresses`, with each dataset's chunks at its entry in `roots`.
pub fn objects(contents: &Contents, addresses: &[u64], roots: &[u64]) -> Vec<Vec<u8>> {
    let Contents { dimensions, datasets, .. } = contents;
    let (heap, address_of) = (addresses[1], |dataset: usize| addresses[2 + dataset]);
    let bare: Vec<_> =
        (0..dimensions.len()).filter(|&number| contents.find(&dimensions[number].name).is_none()).collect();
    let scale_of = |number: usize| {
        address_of(
            contents
                .find(&dimensions[number].name)
                .unwrap_or_else(|| datasets.len() + bare.partition_point(|&other| other < number)),
        )
    };
    let is_scale =
        |dataset: &Dataset| matches!(dataset.dimensions[..], [only] if dimensions[only].name == dataset.name);
    let mut users = vec![Vec::new(); dimensions.len()];
    for (number, dataset) in datasets.iter().enumerate().filter(|(_, dataset)| !is_scale(dataset)) {
        dataset.dimensions.iter().enumerate().for_each(|(axis, &used)| users[used].push((address_of(number), axis)));
    }

    let (mut links, mut headers, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for (dataset, &root) in datasets.iter().zip(roots) {
        let axes: Vec<_> = dataset.dimensions.iter().map(|&number| &dimensions[number]).collect();
        let mut messages = storage(&axes, dataset.element, &dataset.fill, root, &dataset.chunk);
        messages
            .extend((dataset.compression > 0).then(|| encode::filters(dataset.element.size(), dataset.compression)));
        if is_scale(dataset) {
            messages.extend(scale(&dataset.name, dataset.dimensions[0], &users));
        } else if !axes.is_empty() {
            messages.push(encode::dimension_list(heap, links.len()..links.len() + axes.len()));
            links.extend(dataset.dimensions.iter().map(|&number| scale_of(number)));
        }
        messages.extend(attributes(&dataset.attributes));
        headers.push(messages);
        names.push(dataset.name.as_str());
    }
    for &number in &bare {
        let dimension = &dimensions[number];
        let mut messages = storage(&[dimension], ElementType::F32, &[0; 4], UNDEFINED, &[1]);
        let len = if dimension.grows { 0 } else { dimension.len };
        messages.extend(scale(
            &format!("This is a netCDF dimension but not a netCDF variable.{len:10}"),
            number,
            &users,
        ));
        headers.push(messages);
        names.push(&dimension.name);
    }
    // NetCDF reads a compound type only if the file has a name for it.
    let is_used = |complex: &ElementType| {
        let lists = datasets.iter().map(|dataset| &dataset.attributes).chain([&contents.attributes]);
        let in_attribute = lists
            .flat_map(|list| &list.0)
            .any(|(_, value)| matches!(value, Value::Numbers(element, _) if element == complex));
        in_attribute || datasets.iter().any(|dataset| dataset.element == *complex)
    };
    let plain = names.len();
    for complex in [ElementType::C64, ElementType::C128].into_iter().filter(is_used) {
        headers.push(vec![encode::datatype(complex)]);
        names.push(complex.name());
    }
    let mut entries: Vec<_> = names.into_iter().zip(addresses[2..].iter().copied()).collect();
    // The types come first, as NetCDF must have met them before their variables.
    entries.rotate_left(plain);
    let root = encode::group(&entries).into_iter().chain(attributes(&contents.attributes)).collect();
    [encode::object_header(root), encode::global_heap(&links)]
        .into_iter()
        .chain(headers.into_iter().map(encode::object_header))
        .collect()
}

fn storage(axes: &[&Dimension], element: ElementType, fill: &[u8], root: u64, chunk: &[usize]) -> Vec<Message> {
    // No chunk would fit below a limit of 0.
    let extent =
        |axis: &&Dimension| [axis.len as u64, if axis.grows || axis.len == 0 { UNDEFINED } else { axis.len as u64 }];
    vec![
        encode::dataspace(&axes.iter().map(extent).collect::<Vec<_>>()),
        encode::datatype(element),
        encode::fill_value(fill, !chunk.is_empty()),
        encode::layout(root, chunk, element.size()),
    ]
}

/// What marks a dataset as dimension `number`. libhdf5 wants these texts with their terminators.
fn scale(name: &str, number: usize, users: &[Vec<(u64, usize)>]) -> impl Iterator<Item = Message> {
    let marks = [
        ("CLASS", "DIMENSION_SCALE\0".into()),
        ("NAME", format!("{name}\0").into()),
        ("_Netcdf4Dimid", (number as i32).into()),
    ];
    marks
        .map(|(name, value): (_, Value)| encode::attribute(name, &value))
        .into_iter()
        .chain(encode::reference_list(&users[number]))
}

fn attributes(attributes: &Attributes) -> impl Iterator<Item = Message> {
    attributes.0.iter().map(|(name, value)| encode::attribute(name, value))
}
