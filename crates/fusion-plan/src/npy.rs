//! A buffer's contents as a NumPy `.npy` file.
//!
//! NumPy has no `bf16`. It is written as `uint16` bit patterns, and read from those or from the
//! two-byte raw type that `ml_dtypes` saves.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use crate::error::Result;
use crate::{Buffer, ElementType, Error, ErrorKind};

/// More than the header of any array of plain numbers takes.
const HEADER_BYTES: u64 = 4096;

impl Buffer {
    /// Reads contents for this buffer. The file must have its type and shape.
    pub fn read_npy(&self, path: &Path) -> Result<Vec<u8>> {
        let unreadable = |cause| Error::reading(path, cause);
        let refuse = |problem: String| {
            Error::new(ErrorKind::Data, format!("`{}` {problem}", path.display()))
        };
        let mut file = File::open(path).map_err(unreadable)?;
        let mut start = Vec::new();
        (&mut file)
            .take(HEADER_BYTES)
            .read_to_end(&mut start)
            .map_err(unreadable)?;
        let mut rest = &start[..];
        let header = header(&mut rest).map_err(|cause| {
            refuse(format!("is not a .npy file of plain numbers: {cause}"))
                .with_help("write it with `numpy.save`")
        })?;

        let Some(endianness) = self.byte_order_in(&header.dtype()) else {
            let (found, name, ty) = (type_name(&header.dtype()), &self.name, self.ty);
            return Err(
                refuse(format!("holds {found}, but buffer `{name}` is {ty}")).with_help(match ty {
                    ElementType::Bf16 => "save the bit patterns, as uint16".into(),
                    _ => format!(
                        "convert it with `.astype(\"{}\")`, or change the buffer's `type`",
                        descriptor(ty)
                    ),
                }),
            );
        };
        if !significant(header.shape()).eq(significant(&self.shape)) {
            let (found, name, shape) = (header.shape(), &self.name, &self.shape);
            return Err(refuse(format!(
                "has shape {found:?}, but buffer `{name}` has shape {shape:?}"
            ))
            .with_help("reshape the array, or change the buffer's `shape`"));
        }

        let mut bytes = self.allocate()?;
        let mut data = rest.chain(file);
        (&mut data)
            .take(self.bytes())
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        if (bytes.len() as u64) < self.bytes() {
            let (found, wanted) = (bytes.len(), self.bytes());
            return Err(refuse(format!(
                "is cut short: it has {found} of {wanted} bytes of data"
            )));
        }
        if endianness == Endianness::Big {
            bytes
                .chunks_exact_mut(self.ty.size() as usize)
                .for_each(<[u8]>::reverse);
        }
        match header.order() {
            Order::C => Ok(bytes),
            Order::Fortran => self.to_row_major(&bytes),
        }
    }

    /// Writes `bytes`, the contents of this buffer, with its type and shape.
    pub fn write_npy(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if bytes.len() as u64 != self.bytes() {
            let (name, wanted, found) = (&self.name, self.bytes(), bytes.len());
            return Err(Error::invalid(format!(
                "buffer `{name}` has {wanted} bytes, not {found}"
            )));
        }
        let write = || -> io::Result<()> {
            let dtype = DType::Plain(descriptor(self.ty).parse().map_err(io::Error::other)?);
            let options = WriteOptions::new_header_only()
                .dtype(dtype)
                .shape(&self.shape);
            let header = options.writer(Vec::new()).write_header_only()?;
            let mut file = File::create(path)?;
            file.write_all(&header)?;
            file.write_all(bytes)
        };
        write().map_err(|cause| {
            Error::new(
                ErrorKind::Write,
                format!("cannot write `{}`: {cause}", path.display()),
            )
        })
    }

    /// The byte order of `dtype`, if it is this buffer's type.
    fn byte_order_in(&self, dtype: &DType) -> Option<Endianness> {
        let DType::Plain(plain) = dtype else {
            return None;
        };
        let raw = self.ty == ElementType::Bf16 && plain.type_char() == TypeChar::RawData;
        ((raw || plain.type_char() == type_char(self.ty)) && plain.size_field() == self.ty.size())
            .then(|| plain.endianness())
    }

    fn to_row_major(&self, column_major: &[u8]) -> Result<Vec<u8>> {
        let size = self.ty.size() as usize;
        let mut bytes = self.allocate()?;
        for mut index in 0..self.elements() {
            let mut from = 0;
            for extent in self.shape.iter().rev() {
                from = from * extent + index % extent;
                index /= extent;
            }
            bytes.extend_from_slice(&column_major[from as usize * size..][..size]);
        }
        Ok(bytes)
    }
}

/// Parses the header and leaves `bytes` at the data.
fn header(bytes: &mut &[u8]) -> io::Result<NpyHeader> {
    // npyz believes the stated length, recurses on nested literals and multiplies the extents
    // unchecked, so it is shown only headers for which all three are harmless.
    let text = match **bytes {
        [_, _, _, _, _, _, 1, _, a, b, ref text @ ..]
        | [_, _, _, _, _, _, 2 | 3, _, a, b, 0, 0, ref text @ ..] => {
            text.get(..u16::from_le_bytes([a, b]).into())
        }
        _ => None,
    };
    let text =
        String::from_utf8_lossy(text.ok_or_else(|| io::Error::other("it has no such header"))?);
    let product = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        .try_fold(1u64, |product, word| {
            product.checked_mul(word.parse::<u64>().ok()?.max(1))
        });
    if product.is_none() || text.matches(['(', '[', '{', '+', '-']).count() > 2 {
        return Err(io::Error::other("its header describes something else"));
    }
    NpyHeader::from_reader(bytes)
}

/// The extents that bear on the layout.
fn significant(shape: &[u64]) -> impl Iterator<Item = &u64> {
    shape.iter().filter(|&&extent| extent != 1)
}

fn type_char(ty: ElementType) -> TypeChar {
    match ty {
        ElementType::F16 | ElementType::F32 | ElementType::F64 => TypeChar::Float,
        _ if ty.is_signed() => TypeChar::Int,
        _ => TypeChar::Uint,
    }
}

fn descriptor(ty: ElementType) -> String {
    let order = if ty.size() == 1 { '|' } else { '<' };
    format!("{order}{}{}", type_char(ty), ty.size())
}

fn type_name(dtype: &DType) -> String {
    match dtype {
        DType::Plain(plain)
            if matches!(
                plain.type_char(),
                TypeChar::Int | TypeChar::Uint | TypeChar::Float
            ) =>
        {
            format!(
                "{}{}",
                plain.type_char(),
                plain.size_field().saturating_mul(8)
            )
        }
        _ => format!("NumPy's type {}", dtype.descr()),
    }
}
