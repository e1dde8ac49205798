import fc from "fast-check";
import Papa from "papaparse";
import { expect, test } from "vitest";
import { inputInFile } from "../../../src/spec/input-file.js";
import { toPlain } from "../../../src/template/index.js";

const read = (text, path = "rows.csv", utf16 = false) => toPlain(inputInFile(text, path, true, utf16));
const ROWS = [
  { id: "007", name: "Ash, Oak & Co" },
  { id: "1e5", name: "true" },
];

test.each([
  ["commas", 'id,name\n007,"Ash, Oak & Co"\n1e5,true\n'],
  ["Windows line ends, and none at the end", 'id,name\r\n007,"Ash, Oak & Co"\r\n1e5,true'],
  ["old Mac line ends", 'id,name\r007,"Ash, Oak & Co"\r1e5,true\r'],
  ["semicolons", "id;name\n007;Ash, Oak & Co\n1e5;true\n"],
  ["tabs", "id\tname\n007\tAsh, Oak & Co\n1e5\ttrue\n"],
  ["a space after each comma", 'id, name\n007, "Ash, Oak & Co"\n1e5, true\n'],
  ["a space after most commas", 'id, name\n007,"Ash, Oak & Co"\n1e5, true\n'],
  ["headings over the header", 'Keys,\nid,name\n007,"Ash, Oak & Co"\n1e5,true\n'],
  ["Excel's line that names the delimiter", "sep=;\nid;name\n007;Ash, Oak & Co\n1e5;true\n"],
  ["a typed title", 'Vendors\n\nid,name\n007,"Ash, Oak & Co"\n1e5,true\n'],
  ["a title with a comma, over semicolons", "Vendors, 2027\nid;name\n007;Ash, Oak & Co\n1e5;true\n"],
  [
    "a padded title, empty rows and columns",
    'Vendors,,,\n,,,\nid,name,,\n007,"Ash, Oak & Co",,\n,,,\n\n1e5,true,,\n,,,\n',
  ],
  ["spaces round the names", ' id , name\n007,"Ash, Oak & Co"\n1e5,true\n'],
])("a table with %s", (_, text) => expect(read(text)).toEqual(ROWS));

test("a spreadsheet's Unicode text is a table, and another text file is its lines", () => {
  const text = "id\tname\r\n007\tAsh, Oak & Co\r\n1e5\ttrue\r\n";
  expect(read(text, "rows.txt", true)).toEqual(ROWS);
  expect(read(text, "ROWS.TSV")).toEqual(ROWS);
  expect(read(text, "rows.txt")).toHaveLength(3);
  expect(read("Ash\r\nBirch\r\n", "rows.txt", true)).toEqual(["Ash", "Birch"]);
});

test("one column, no rows, and a header with no name or one name twice", () => {
  expect(read('name\n"Ash, Oak"\nBirch; Elm\nCedar\n')).toEqual([
    { name: "Ash, Oak" },
    { name: "Birch; Elm" },
    { name: "Cedar" },
  ]);
  expect(read("name\nAsh, Oak\n", "rows.tsv")).toEqual([{ name: "Ash, Oak" }]);
  expect(read("id,name\n")).toEqual([]);
  expect(read(",tag,tag\n0,a,b\n")).toEqual([{ column_1: "0", tag: "a", tag_3: "b" }]);
  expect(read('id,size\n1,5" nail\n')).toEqual([{ id: "1", size: '5" nail' }]);
});

test.each([
  ["a cell too many", 'id,name\n1,"two\nlines"\n\n2,Ash, Oak\n3,Elm\n', /rows\.csv:5.*3 cells, and the header has 2/s],
  ["a cell too many, with spaces", "id,    name\n1,    Ash\n2,    Elm,  Oak\n3,    Fir\n", /rows\.csv:3:1/],
  ["a cell too few", "id,name,town\n1,a,b\n2,c\n3,d,e\n", /rows\.csv:3.*2 cells, and the header has 3/s],
  ["too many in every row", "id,name\n1,Ash, Oak\n2,Elm, Yew\n3,Fir, Box\n", /rows\.csv:2/],
  ["a comma in a list of one column", "name\nAsh, Oak\nBirch\nCedar\n", /rows\.csv:2/],
  ["a comma in one of two names", "name\nAsh, Oak\n", /rows\.csv:2/],
  ["a quote left open", 'id,name\n1,Ash\n2,"Birch\n3,Elm\n', /rows\.csv:3.*quote/s],
  ["a quote that the next row closes", 'id,name\n1,"Ash\n2,"Birch"\n3,Elm\n', /rows\.csv:2.*quote/s],
  ["nothing", "\n,,\n", /empty/],
])("%s is refused by its line", (_, text, message) => expect(() => read(text)).toThrow(message));

test("a note beside the table costs no row, and a title is told of", () => {
  expect(read("id,name,,,\n1,Ash,,,\n2,Birch,,,call them\n3,Cedar,,,\n").map(({ id }) => id)).toEqual(["1", "2", "3"]);
  expect(read("name,\nAsh,call\nBirch,\nCedar,\n").map(({ name }) => name)).toEqual(["Ash", "Birch", "Cedar"]);
  const told = [];
  for (const title of ["", "Vendors\n\n"])
    inputInFile(`${title}id,name\n1,Ash\n`, "a.csv", true, false, (text) => told.push(text));
  expect(told).toEqual(["a.csv has its header on line 3 (id, name). What is above is left out."]);
});

test("any cells come back as they were written", () => {
  const cell = fc.string({ unit: fc.constantFrom(..."ab1 ,;\t\"'\n=é") });
  const rows = fc.array(fc.tuple(cell, cell), { minLength: 1 });
  const property = fc.property(rows, fc.constantFrom(",", ";", "\t"), (pairs, delimiter) => {
    const table = pairs.map(([name, note], id) => ({ id: `${id}`, name, note }));
    expect(read(Papa.unparse(table, { delimiter }))).toEqual(table);
  });
  fc.assert(property, { seed: 7, numRuns: 1500 });
});
