//! The grammar that the six search commands share, with Redis's errors in Redis's order.

use super::words::{parse_unit, take_point};
use crate::base::number::parse_f64;
use crate::commands::{Args, Error, Result};
use crate::types::geo::{Order, Point, Selection, Shape};
use crate::types::zset::SortedSet;

/// Which of the commands is being read.
#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// GEOSEARCH, or GEOSEARCHSTORE with its destination. Centre and size are options.
    Search { destination: Option<&'a [u8]> },
    /// The GEORADIUS commands. Centre and radius come first.
    Radius { by_member: bool, may_store: bool },
}

/// What a reply gives beside each member.
#[derive(Clone, Copy, Default)]
pub struct Fields {
    pub distance: bool,
    pub hash: bool,
    pub point: bool,
}

impl Fields {
    pub fn count(self) -> usize {
        usize::from(self.distance) + usize::from(self.hash) + usize::from(self.point)
    }
}

#[derive(Clone, Copy)]
pub enum Output<'a> {
    Reply(Fields),
    Store { destination: &'a [u8], distances: bool },
}

pub struct Query<'a> {
    /// `None` if the centre is a member of a missing key.
    pub shape: Option<Shape>,
    /// The unit of the size, which is also that of the distances in the result.
    pub unit_m: f64,
    pub selection: Selection,
    pub output: Output<'a>,
}

#[derive(Clone, Copy)]
enum Centre {
    Position(Point),
    Member(Option<Point>),
}

enum Size {
    Radius { radius_m: f64 },
    Box { width_m: f64, height_m: f64 },
    Polygon(Vec<Point>),
}

/// The options so far. One that is given twice takes its later value.
#[derive(Default)]
struct Options<'a> {
    centre: Option<Centre>,
    size: Option<Size>,
    unit_m: f64,
    order: Option<Order>,
    count: Option<usize>,
    any: bool,
    fields: Fields,
    destination: Option<&'a [u8]>,
    store_distances: bool,
}

impl<'a> Query<'a> {
    /// Reads the words after the key of `set`.
    pub fn parse(mut args: Args<'a>, form: Form<'a>, set: Option<&SortedSet>) -> Result<Self> {
        let mut options = Options { unit_m: 1.0, ..Options::default() };
        match form {
            Form::Search { destination } => options.destination = destination,
            // With no key, Redis does not look at the member, the radius or the unit.
            Form::Radius { by_member: true, .. } if set.is_none() => _ = args.words(3)?,
            Form::Radius { by_member, .. } => {
                options.centre = Some(if by_member {
                    member_centre(args.word()?, set)?
                } else {
                    Centre::Position(take_point(&mut args)?)
                });
                options.read_radius(&mut args)?;
            }
        }
        while let Some(option) = args.keyword() {
            options.read(option.as_bytes(), &mut args, form, set)?;
        }
        options.check(form, args.all()[0])?;
        Ok(options.into_query())
    }
}

impl<'a> Options<'a> {
    fn read(
        &mut self,
        option: &[u8],
        args: &mut Args<'a>,
        form: Form,
        set: Option<&SortedSet>,
    ) -> Result {
        match (option, form) {
            (b"WITHDIST", _) => self.fields.distance = true,
            (b"WITHHASH", _) => self.fields.hash = true,
            (b"WITHCOORD", _) => self.fields.point = true,
            (b"ASC", _) => self.order = Some(Order::NearestFirst),
            (b"DESC", _) => self.order = Some(Order::FarthestFirst),
            (b"ANY", _) => self.any = true,
            (b"COUNT", _) => match args.int()? {
                count @ 1.. => self.count = Some(count as usize),
                _ => return Err(Error::new("ERR COUNT must be > 0")),
            },
            (b"STORE" | b"STOREDIST", Form::Radius { may_store: true, .. }) => {
                self.destination = Some(args.word()?);
                self.store_distances = option == b"STOREDIST";
            }
            (b"STOREDIST", Form::Search { destination: Some(_) }) => self.store_distances = true,
            (_, Form::Search { .. }) => return self.read_area(option, args, set),
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    }

    /// An option that is at odds with an earlier one, or short of words, is a syntax error.
    fn read_area(&mut self, option: &[u8], args: &mut Args, set: Option<&SortedSet>) -> Result {
        let takes_centre = !matches!(self.size, Some(Size::Polygon(_)));
        match (option, self.centre, &self.size, args.len()) {
            (b"FROMMEMBER", None | Some(Centre::Member(_)), ..) if takes_centre => {
                self.centre = Some(member_centre(args.word()?, set)?);
            }
            (b"FROMLONLAT", None | Some(Centre::Position(_)), ..) if takes_centre => {
                self.centre = Some(Centre::Position(take_point(args)?));
            }
            (b"BYRADIUS", _, None | Some(Size::Radius { .. }), 2..) => self.read_radius(args)?,
            (b"BYBOX", _, None | Some(Size::Box { .. }), 3..) => self.read_box(args)?,
            (b"BYPOLYGON", None, None | Some(Size::Polygon(_)), 2..) => self.read_polygon(args)?,
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    }

    fn read_radius(&mut self, args: &mut Args) -> Result {
        let radius = parse_f64(args.word()?).ok_or(Error::new("ERR need numeric radius"))?;
        if radius < 0.0 {
            return Err(Error::new("ERR radius cannot be negative"));
        }
        self.unit_m = parse_unit(args.word()?)?;
        self.size = Some(Size::Radius { radius_m: radius * self.unit_m });
        Ok(())
    }

    fn read_box(&mut self, args: &mut Args) -> Result {
        let width = parse_f64(args.word()?).ok_or(Error::new("ERR need numeric width"))?;
        let height = parse_f64(args.word()?).ok_or(Error::new("ERR need numeric height"))?;
        if width < 0.0 || height < 0.0 {
            return Err(Error::new("ERR height or width cannot be negative"));
        }
        self.unit_m = parse_unit(args.word()?)?;
        self.size =
            Some(Size::Box { width_m: width * self.unit_m, height_m: height * self.unit_m });
        Ok(())
    }

    fn read_polygon(&mut self, args: &mut Args) -> Result {
        let counts = i32::MIN.into()..=i32::MAX.into();
        let count = args.int_or(counts, Error::new("ERR invalid number of vertices"))?;
        if count < 3 || count as usize > args.len() / 2 {
            return Err(Error::new("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices"));
        }
        let vertices = (0..count).map(|_| take_point(args)).collect::<Result<_>>()?;
        self.size = Some(Size::Polygon(vertices));
        Ok(())
    }

    fn check(&self, form: Form, name: &[u8]) -> Result {
        let is_search = matches!(form, Form::Search { .. });
        if self.destination.is_some() && self.fields.count() > 0 {
            let subject = if is_search { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            let fields = "WITHDIST, WITHHASH and WITHCOORD options";
            return Err(format!("ERR {subject} is not compatible with {fields}").into());
        }
        let needs = |choice| {
            Error::quoting(&format!("ERR exactly one of {choice} can be specified for "), name, "")
        };
        if is_search && self.centre.is_none() && !matches!(self.size, Some(Size::Polygon(_))) {
            return Err(needs("FROMMEMBER or FROMLONLAT"));
        }
        if is_search && self.size.is_none() {
            return Err(needs("BYRADIUS and BYBOX"));
        }
        if self.any && self.count.is_none() {
            return Err(Error::new("ERR the ANY argument requires COUNT argument"));
        }
        Ok(())
    }

    fn into_query(self) -> Query<'a> {
        let centre = match self.centre {
            Some(Centre::Position(point) | Centre::Member(Some(point))) => Some(point),
            Some(Centre::Member(None)) | None => None,
        };
        let shape = self.size.and_then(|size| match size {
            Size::Radius { radius_m } => Some(Shape::circle(centre?, radius_m)),
            Size::Box { width_m, height_m } => Some(Shape::rectangle(centre?, width_m, height_m)),
            Size::Polygon(vertices) => Some(Shape::polygon(&vertices)),
        });
        let selection = match self.count {
            None => Selection::All(self.order),
            Some(count) if self.any => Selection::Any(count, self.order),
            Some(count) => Selection::First(count, self.order.unwrap_or(Order::NearestFirst)),
        };
        let output = self.destination.map_or(Output::Reply(self.fields), |destination| {
            Output::Store { destination, distances: self.store_distances }
        });
        Query { shape, unit_m: self.unit_m, selection, output }
    }
}

fn member_centre(member: &[u8], set: Option<&SortedSet>) -> Result<Centre> {
    let missing = Error::new("ERR could not decode requested zset member");
    let score = set.map(|set| set.score(member).ok_or(missing)).transpose()?;
    Ok(Centre::Member(score.map(Point::from_score)))
}
