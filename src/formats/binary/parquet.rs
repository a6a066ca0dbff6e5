//! Parquet: a table stored by columns.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use npyz::half::f16;
use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{DataType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnDescPtr, Type};
use rayon::prelude::*;

use super::damage::{contained, damaged};
use crate::draws::Draws;
use crate::error::Error;
use crate::formats::fault::{Fault, Result, refuse};
use crate::formats::frame::{Coded, Frame, restart};
use crate::formats::input::Input;
use crate::formats::notation::is_row_label;
use crate::formats::part::CountCheck;
use crate::system::cancel::checkpoint;
use crate::system::{atomic, memory};

/// The columns of a file.
pub(super) struct ParquetTable {
    bytes: Arc<Bytes>,
    metadata: ParquetMetaData,
    /// The place of each in the file, and its type. Those from `width` on are pandas' index.
    columns: Vec<(usize, ColumnDescPtr)>,
    width: usize,
    rows: usize,
}

impl ParquetTable {
    pub fn open(input: &Input) -> Result<Self> {
        let mut bytes = Vec::new();
        input.read(&mut bytes)?;
        bytes.truncate(input.length as usize);
        let bytes = Bytes::from(bytes);
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes).map_err(damaged)?;
        let (file, groups) = (metadata.file_metadata(), metadata.row_groups());
        let columns = file.schema_descr().columns().iter().cloned().enumerate();
        let (labels, mut columns): (Vec<_>, Vec<_>) =
            columns.partition(|(_, column)| is_row_label(column.name()));
        if let Some((_, list)) = columns.iter().find(|(_, column)| column.max_rep_level() > 0) {
            refuse!("column `{}` holds lists; give each element a column", list.path().parts()[0]);
        }
        let mut rows = 0_u64;
        for group in groups {
            for chunk in group.columns() {
                let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
                if start < 0 || chunk.compressed_size() < 0 || chunk.num_values() != group.num_rows() {
                    return Err(damaged("a column does not fit its row group"));
                }
            }
            rows = rows.saturating_add(group.num_rows() as u64);
        }
        if rows != file.num_rows() as u64 {
            return Err(damaged("its counts of rows disagree"));
        }
        memory::check(32.0 * rows as f64).map_err(|cause| format!("reading {rows} rows {cause}"))?;
        let width = columns.len();
        columns.extend(labels);
        Ok(Self { bytes: bytes.into(), metadata, columns, width, rows: rows as usize })
    }

    /// Calls `read` with a column's reader and number of rows in each row group.
    fn each_group(
        &self,
        column: usize,
        mut read: impl FnMut(ColumnReader, usize) -> Result<(), ParquetError>,
    ) -> Result<()> {
        let (place, kind) = &self.columns[column];
        // The crate's reader of a whole row group would take time for every column, each time.
        let all = self.metadata.row_groups().iter().try_for_each(|group| {
            checkpoint();
            let rows = group.num_rows() as usize;
            let pages = SerializedPageReader::new(self.bytes.clone(), group.column(*place), rows, None)?;
            read(get_column_reader(kind.clone(), Box::new(pages)), rows)
        });
        all.map_err(|error| damaged(format!("column `{}`: {error}", kind.name())))
    }

    fn read_numbers(&self, column: usize, out: &mut [f64]) -> Result<()> {
        use ConvertedType::{DECIMAL, UINT_32, UINT_64};
        let (kind, mut out) = (&self.columns[column].1, out.iter_mut());
        let (converted, present) = (kind.converted_type(), kind.max_def_level());
        // Parsing rounds once, where dividing by a power of ten could round twice.
        let whole = |value: i128| match converted {
            DECIMAL => format!("{value}e-{}", kind.type_scale()).parse().unwrap_or(f64::NAN),
            UINT_32 => f64::from(value as u32),
            UINT_64 => value as u64 as f64,
            _ => value as i64 as f64,
        };
        let packed = |bytes: &[u8]| match *bytes {
            [low, high] if converted != DECIMAL => f16::from_le_bytes([low, high]).to_f64(),
            [top, ref rest @ ..] => {
                whole(rest.iter().fold(i128::from(top as i8), |sum, &b| sum << 8 | i128::from(b)))
            }
            [] => f64::NAN,
        };
        self.each_group(column, |reader, rows| {
            macro_rules! put {
                ($reader:ident, $convert:expr) => {
                    each($reader, rows, present, |value| {
                        out.next().into_iter().for_each(|out| *out = value.map_or(f64::NAN, $convert))
                    })
                };
            }
            match reader {
                ColumnReader::DoubleColumnReader(r) => put!(r, |&v| v),
                ColumnReader::FloatColumnReader(r) => put!(r, |&v| v.into()),
                ColumnReader::BoolColumnReader(r) => put!(r, |&v| v.into()),
                ColumnReader::Int32ColumnReader(r) => put!(r, |&v| whole(v.into())),
                ColumnReader::Int64ColumnReader(r) => put!(r, |&v| whole(v.into())),
                ColumnReader::FixedLenByteArrayColumnReader(r) => put!(r, |v| packed(v.data())),
                ColumnReader::ByteArrayColumnReader(r) => put!(r, |v| packed(v.data())),
                ColumnReader::Int96ColumnReader(_) => Err(ParquetError::General("not numbers".into())),
            }
        })
    }
}

/// Calls `visit` with the value in each row, where `present` is the definition level of one that is not null.
fn each<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    mut rows: usize,
    present: i16,
    mut visit: impl FnMut(Option<&T::T>),
) -> Result<(), ParquetError> {
    const BATCH: usize = 4096;
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    while rows > 0 {
        levels.clear();
        values.clear();
        let (read, ..) = reader.read_records(rows.min(BATCH), Some(&mut levels), None, &mut values)?;
        if read == 0 {
            return Err(ParquetError::EOF("rows are missing".into()));
        }
        levels.resize(read, present);
        let mut values = values.iter();
        levels.iter().for_each(|&level| visit(if level == present { values.next() } else { None }));
        rows -= read;
    }
    Ok(())
}

impl Frame for ParquetTable {
    fn names(&self) -> Vec<String> {
        self.columns[..self.width].iter().map(|(_, column)| column.path().string()).collect()
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn is_text(&self, column: usize) -> bool {
        let kind = &self.columns[column].1;
        let is_packed = matches!(
            kind.physical_type(),
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY | Physical::INT96
        );
        match kind.logical_type_ref() {
            Some(LogicalType::Float16) => false,
            Some(LogicalType::Date | LogicalType::Time(_) | LogicalType::Timestamp(_)) => true,
            _ => is_packed && kind.converted_type() != ConvertedType::DECIMAL,
        }
    }

    fn fill(&self, columns: &[usize], out: Vec<&mut [f64]>, _: CountCheck) -> Result<()> {
        if let Some(&text) = columns.iter().find(|&&column| self.is_text(column)) {
            refuse!("column `{}` holds text", self.columns[text].1.name());
        }
        let read = |(out, &column)| contained(|| self.read_numbers(column, out));
        out.into_par_iter().zip(columns).try_for_each(read)
    }

    fn labels(&self, column: usize) -> Result<Coded> {
        let (mut labels, present) = (Coded::default(), self.columns[column].1.max_def_level());
        self.each_group(column, |reader, rows| match reader {
            ColumnReader::ByteArrayColumnReader(reader) => each(reader, rows, present, |text| {
                labels.push(&String::from_utf8_lossy(text.map_or(&[], |text| text.data())));
            }),
            _ => Err(ParquetError::General("neither numbers nor text".into())),
        })?;
        Ok(labels)
    }

    fn restart(&self) -> Option<usize> {
        (self.width..self.columns.len()).find_map(|level| {
            let labels = match self.is_text(level) {
                true => self.labels(level).ok()?.values,
                false => self.numbers(&[level], CountCheck::Cells).ok()?.remove(0),
            };
            restart(self.rows, |row| labels[row])
        })
    }

    fn error(&self, row: usize, cause: String) -> Fault {
        format!("row {}: {cause}", row + 1).into()
    }
}

/// Writes without compression or dictionaries, which gain next to nothing on random doubles.
pub(super) fn write(path: &Path, draws: &Draws) -> Result<(), Error> {
    const GROUP: usize = 1 << 20;
    let write = |file: &File| {
        let keys = [("chain", Physical::INT64), ("draw", Physical::INT64)].into_iter();
        let variables = draws.names().iter().map(|name| (name.as_str(), Physical::DOUBLE));
        let field =
            |(name, kind)| Type::primitive_type_builder(name, kind).with_repetition(Repetition::REQUIRED);
        let fields = keys.chain(variables).map(|column| field(column).build().map(Arc::new));
        let schema =
            Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?).build()?;
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None);
        let mut writer = SerializedFileWriter::new(file, schema.into(), properties.build().into())?;
        let (total, length) = (draws.chains() * draws.draws(), draws.draws());
        for start in (0..total).step_by(GROUP) {
            let (mut group, rows) = (writer.next_row_group()?, start..total.min(start + GROUP));
            put::<Int64Type>(&mut group, &Vec::from_iter(rows.clone().map(|row| (row / length + 1) as i64)))?;
            put::<Int64Type>(&mut group, &Vec::from_iter(rows.clone().map(|row| (row % length + 1) as i64)))?;
            for variable in 0..draws.names().len() {
                put::<DoubleType>(&mut group, &draws.variable(variable)[rows.clone()])?;
            }
            group.close()?;
        }
        writer.close().map(drop)
    };
    atomic::replace(path, |file, _| write(file).map_err(io::Error::other))
}

fn put<T: DataType>(
    group: &mut SerializedRowGroupWriter<&File>,
    values: &[T::T],
) -> Result<(), ParquetError> {
    checkpoint();
    let mut column = group.next_column()?.ok_or_else(|| ParquetError::General("too few columns".into()))?;
    column.typed::<T>().write_batch(values, None, None)?;
    column.close()
}
