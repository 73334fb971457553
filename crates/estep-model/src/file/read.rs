//! From JSON to fields of the right names and shapes.

use serde_json::Value;

use super::object::{Object, depth, described};
use super::prior::{POSTERIOR, PRIOR, read_posterior, read_prior};
use super::zeros::{self, ESTIMATED_ZEROS};
use super::{FORMAT, ModelFile, Result, roles};
use crate::{
    Axis, Covariance, Emission, FAMILIES, Field, FieldSpec, Group, Kind, Parameters, Schema,
};

impl ModelFile {
    /// Reads the bytes of a file, which messages call `file`.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        Self::parse_with(file, bytes, &[])
    }

    /// Reads the bytes of [`Self::to_bytes`], which messages call `file`.
    pub fn from_bytes(file: &str, bytes: &[u8]) -> Result<Self> {
        let mut parts = bytes.splitn(2, |&byte| byte == 0);
        let [text, numbers] = [(); 2].map(|()| parts.next().unwrap_or_default());
        Self::parse_with(file, text, numbers.as_chunks().0)
    }

    fn parse_with(file: &str, text: &[u8], binary: &[[u8; 8]]) -> Result<Self> {
        let mut object = Object::parse(file, text)?;
        if object.get("groups").is_some() {
            return Err(object.fault("groups", "it has a model for each, but one model is needed"));
        }
        let kind = kind(&object)?;
        let (specs, is_mixed) = (kind.fields(), kind.emission() == Some(Emission::Mixed));
        let mut known = vec!["format", "model", "columns"];
        known.extend(keys(&specs));
        known.extend((kind.has_symbols() || is_mixed).then_some("symbols"));
        known.extend(is_mixed.then_some("families"));
        known.extend(roles::keys(kind).chain([PRIOR, "fit"]));
        object.refuse_unknown(&kind.to_string(), &known)?;

        let has_symbols = kind.has_symbols() || object.get("symbols").is_some();
        let symbols = if has_symbols { object.symbols("symbols")? } else { Vec::new() };
        let mut reader = Reader { lengths: Vec::new(), binary };
        let mut parameters = kind.empty_parameters();
        parameters.fields = reader.fields(&object, &specs, kind.structures(), symbols.len())?;
        for group in if is_mixed { object.groups()? } else { Vec::new() } {
            reader.add_group(&group, &mut parameters)?;
        }

        let mut columns: Vec<_> =
            parameters.groups.iter().flat_map(|group| &group.columns).collect();
        columns.sort_unstable();
        if !columns.iter().copied().copied().eq(0..columns.len()) || is_mixed && columns.is_empty()
        {
            return Err(object.fault("families", "each column must be in exactly one group"));
        }
        let schema = Schema {
            column_names: object.names("columns")?,
            symbols,
            ..roles::read(&object, &parameters)?
        };
        Ok(Self { prior: read_prior(&object)?, ..Self::checked(file, parameters, schema)? })
    }
}

fn kind(object: &Object) -> Result<Kind> {
    let format = object.require("format")?;
    let reason = match format.as_f64() {
        Some(number) if (1..=FORMAT).any(|known| number == f64::from(known)) => {
            return object.one_of("model", Kind::all(), Kind::to_string);
        }
        Some(number) if number > f64::from(FORMAT) => {
            format!("format {number} needs a later version of estep")
        }
        _ => format!("it must be a whole number from 1 to {FORMAT}, not {}", described(format)),
    };
    Err(object.fault("format", reason))
}

/// The keys that go with these fields.
fn keys(specs: &[FieldSpec]) -> impl Iterator<Item = &'static str> {
    let structure = specs.iter().any(|spec| spec.is_structured).then_some("covariance");
    specs.iter().map(|spec| spec.name).chain(structure).chain(["fixed", ESTIMATED_ZEROS, POSTERIOR])
}

/// Reads arrays whose axes must agree in length.
struct Reader<'a> {
    /// The numbers that follow the text, if the file is in binary.
    binary: &'a [[u8; 8]],
    /// The length of each axis met so far, and the field that set it.
    lengths: Vec<(Axis, usize, &'static str)>,
}

impl Reader<'_> {
    fn add_group(&mut self, object: &Object, parameters: &mut Parameters) -> Result<()> {
        let family = object.one_of("family", FAMILIES, |family| family.name.to_owned())?;
        let specs = family.all_fields();
        let known: Vec<_> = ["family", "columns"].into_iter().chain(keys(&specs)).collect();
        object.refuse_unknown(&format!("{} group", family.name), &known)?;
        let columns = object.indices("columns")?;
        self.forget(Axis::Column);
        self.lengths.push((Axis::Column, columns.len(), "columns"));
        for mut field in self.fields(object, &specs, family.structures, columns.len())? {
            field.group = Some(parameters.groups.len());
            field.columns.iter_mut().for_each(|column| *column = columns[*column]);
            parameters.fields.push(field);
        }
        parameters.groups.push(Group { family: family.name, columns });
        Ok(())
    }

    /// A field with symbols has a table for each of `columns` columns.
    fn fields(
        &mut self,
        object: &Object,
        specs: &[FieldSpec],
        structures: &[Covariance],
        columns: usize,
    ) -> Result<Vec<Field>> {
        let structure = match object.get("covariance") {
            None => Covariance::default(),
            Some(given) => match structures.iter().find(|one| given == one.code()) {
                Some(&coded) => coded,
                None => *object.one_of("covariance", structures, |one| one.name().to_owned())?,
            },
        };
        let mut fields = Vec::new();
        for &spec in specs {
            let other = spec.replacement.filter(|other| object.get(other).is_some());
            match (object.get(spec.name), other) {
                (Some(_), Some(other)) => {
                    return Err(
                        object.fault(spec.name, format!("a model has either this or {other:?}"))
                    );
                }
                (None, _) if spec.is_optional || other.is_some() => continue,
                _ => {}
            }
            let (value, rank) = (object.require(spec.name)?, spec.axes.len());
            if spec.axes.contains(&Axis::Symbol) {
                fields.extend(self.tables(object, spec, value, columns)?);
            } else if spec.axes == [Axis::Term] {
                fields.push(spec.named(object.terms(spec.name)?));
            } else if spec.is_structured {
                let is_diagonal = structure.is_diagonal() && depth(value) == rank - 1;
                let rank = rank - usize::from(is_diagonal);
                fields.push(self.field(object, spec, rank, value, Vec::new())?.keeping(structure));
            } else {
                fields.push(self.field(object, spec, rank, value, Vec::new())?);
            }
        }
        let fixed = object.names("fixed")?.unwrap_or_default();
        if let Some(name) = fixed.iter().find(|name| !fields.iter().any(|f| f.is_named_by(name))) {
            return Err(object.fault("fixed", format!("there is no field {name:?} to hold")));
        }
        for field in &mut fields {
            field.fix_by_names(&fixed).map_err(|error| object.fault("fixed", error))?;
        }
        zeros::read(object, &mut fields)?;
        read_posterior(object, &mut fields)?;
        Ok(fields)
    }

    /// One table, or a list of them.
    fn tables(
        &mut self,
        object: &Object,
        spec: FieldSpec,
        value: &Value,
        columns: usize,
    ) -> Result<Vec<Field>> {
        let list = value.as_array().filter(|_| depth(value) > spec.axes.len());
        let tables = list.map_or(std::slice::from_ref(value), Vec::as_slice);
        if tables.len() != columns {
            let reason = format!("it must have a table for each of {columns} columns of symbols");
            return Err(object.fault(spec.name, reason));
        }
        let table = |(column, table)| {
            self.forget(Axis::Symbol);
            let path = list.map_or(Vec::new(), |_| vec![column]);
            Ok(self.field(object, spec, spec.axes.len(), table, path)?.of_column(column))
        };
        tables.iter().enumerate().map(table).collect()
    }

    /// The field has the first `rank` axes of `spec`. `path` holds the indices that lead to `value`.
    fn field(
        &mut self,
        object: &Object,
        spec: FieldSpec,
        rank: usize,
        value: &Value,
        mut path: Vec<usize>,
    ) -> Result<Field> {
        // If the states are mixtures, the fields that follow the component weights have a row for
        // each pair of a state and a component.
        let state = self.length(Axis::StateComponent).map_or(Axis::State, |_| Axis::StateComponent);
        let axes: Vec<_> = (spec.axes[..rank].iter())
            .map(|&axis| if axis == Axis::State { state } else { axis })
            .collect();
        let (name, mut values) = (spec.name, Vec::new());
        let read = match value.is_object() && !self.binary.is_empty() {
            true => self.decode(name, &axes, value, &mut values),
            false => self.flatten(name, &axes, value, &mut path, &mut values),
        };
        read.map_err(|reason| {
            let at: String = path.iter().map(|index| format!("[{index}]")).collect();
            object.fault(name, format!("{name}{at} {reason}"))
        })?;
        if axes.contains(&Axis::Component) {
            self.lengths.push((Axis::StateComponent, values.len(), name));
        }
        let shape: Vec<_> = axes.iter().filter_map(|&axis| self.length(axis)).collect();
        let mut field = spec.array(&shape, values);
        field.axes = axes;
        Ok(field)
    }

    fn flatten(
        &mut self,
        name: &'static str,
        axes: &[Axis],
        value: &Value,
        path: &mut Vec<usize>,
        values: &mut Vec<f64>,
    ) -> std::result::Result<(), String> {
        let Some((&axis, inner)) = axes.split_first() else {
            let refusal = || format!("must be a number, not {}", described(value));
            values.push(value.as_f64().ok_or_else(refusal)?);
            return Ok(());
        };
        let Some(items) = value.as_array().filter(|items| !items.is_empty()) else {
            let lists = "lists of ".repeat(inner.len());
            return Err(format!("must be a list of {lists}numbers, not {}", described(value)));
        };
        self.require_length(name, axis, items.len())?;
        for (index, item) in items.iter().enumerate() {
            path.push(index);
            self.flatten(name, inner, item, path, values)?;
            path.pop();
        }
        Ok(())
    }

    /// [`Self::flatten`] for an array in binary.
    fn decode(
        &mut self,
        name: &'static str,
        axes: &[Axis],
        value: &Value,
        values: &mut Vec<f64>,
    ) -> std::result::Result<(), String> {
        let size = |value: &Value| usize::try_from(value.as_u64()?).ok();
        let locate = || {
            let shape: Vec<_> =
                value["shape"].as_array()?.iter().map(size).collect::<Option<_>>()?;
            let count = shape.iter().try_fold(1, |count: usize, &n| count.checked_mul(n))?;
            let numbers = self.binary.get(size(&value["first"])?..)?.get(..count)?;
            (shape.len() == axes.len() && count > 0).then_some((shape, numbers))
        };
        let (shape, numbers) = locate().ok_or("is damaged or cut short")?;
        values.extend(numbers.iter().map(|&bytes| f64::from_le_bytes(bytes)));
        axes.iter().zip(shape).try_for_each(|(&axis, count)| self.require_length(name, axis, count))
    }

    /// Records the length of an axis, or checks it against that in an earlier field.
    fn require_length(
        &mut self,
        name: &'static str,
        axis: Axis,
        count: usize,
    ) -> std::result::Result<(), String> {
        match self.lengths.iter().find(|known| known.0 == axis) {
            None => self.lengths.push((axis, count, name)),
            Some(&(_, length, source)) if length != count => {
                return Err(format!("has {count} entries, but \"{source}\" calls for {length}"));
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn length(&self, axis: Axis) -> Option<usize> {
        self.lengths.iter().find(|known| known.0 == axis).map(|known| known.1)
    }

    fn forget(&mut self, axis: Axis) {
        self.lengths.retain(|known| known.0 != axis);
    }
}
