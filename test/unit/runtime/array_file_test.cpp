#include "xirrt/array_file.h"

#include <cmath>

#include "support.h"

namespace xirrt::test {
namespace {

const Type kMatrix{Scalar::F64, {2, 3}};

Array decode(const std::string& bytes, const std::string& path, const Type& want) {
  const ScratchFolder folder;
  return decodeArray(mapFile(folder.write("file", bytes)), path, want, "x");
}

Doubles fromText(const std::string& text, const Type& want = kMatrix) {
  return itemsOf<double>(decode(text, "a.csv", want));
}

std::string npy(const std::string& type, const std::string& shape, const std::string& items,
                bool columns = false, char version = 1) {
  const std::string header = "{'descr': '" + type + "', 'fortran_order': " + (columns ? "True" : "False") +
                             ", 'shape': " + shape + ", }\n";
  std::string file = std::string("\x93NUMPY") + version + '\0' + static_cast<char>(header.size());
  return file.append(version == 1 ? 1 : 3, '\0') + header + items;
}

Doubles fromNpy(const std::string& file, const Type& want) {
  return itemsOf<double>(decode(file, "a.npy", want));
}

}  // namespace

TEST_CASE("every format gives back what was written") {
  const ScratchFolder folder;
  const std::string name = GENERATE("a.npy", "a.xta", "a.bin", "a.RAW", "a.csv", "a.txt");
  const Scalar scalar = GENERATE(Scalar::Bool, Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64);
  const Shape shape = GENERATE(Shape{}, Shape{0}, Shape{3, 0}, Shape{4}, Shape{3, 2}, Shape{2, 1, 3});
  Doubles items = scalar == Scalar::Bool ? Doubles{1, 0, 0, 1, 1, 0} : Doubles{-7.1, 2, 1e9, 4, 0.3, 6};
  items.resize(countOf(shape));
  const Array array = arrayOf({scalar, shape}, items);
  CAPTURE(name, array.type().str());
  writeArray(folder / name, array);
  CHECK(itemsOf<double>(readBinding(folder / name, array.type(), "x")) == itemsOf<double>(array));
}

TEST_CASE("items that are stored as wanted are not copied") {
  const ScratchFolder folder;
  const std::string path = folder / GENERATE("a.npy", "a.xta", "a.bin");
  writeArray(path, longs({1, 2}));
  const FileBytes file = mapFile(path);
  CHECK(decodeArray(file, path, {Scalar::I64, {2}}, "x").bytes().data() == file.data.get() + file.size - 16);
}

TEST_CASE("NumPy files may have either order of bytes and of axes, and any version") {
  const char version = GENERATE(1, 2, 3);
  CHECK(fromNpy(npy(">i2", "(2,)", std::string("\1\2\xff\xfe"), false, version), {Scalar::I32, {2}}) ==
        Doubles{258, -2});
  CHECK(fromNpy(npy("<f8", "(2, 3)", rawBytes(Doubles{1, 4, 2, 5, 3, 6}), true, version), kMatrix) ==
        Doubles{1, 2, 3, 4, 5, 6});
  CHECK(fromNpy(npy("|u1", "(2, 2, 2)", "\1\5\3\7\2\6\4\xff", true, version), {Scalar::F32, {2, 2, 2}}) ==
        Doubles{1, 2, 3, 4, 5, 6, 7, 255});
}

TEST_CASE("a file's type converts only when no value changes, or from f64 to f32") {
  const auto convert = [](const std::string& type, const auto& items, Scalar to) {
    return fromNpy(npy(type, "(2,)", rawBytes(items)), {to, {2}});
  };
  CHECK(convert("<f8", Doubles{0.1, HUGE_VAL}, Scalar::F32) == Doubles{0.1F, HUGE_VAL});
  CHECK(convert("<i8", Longs{INT32_MIN, 5}, Scalar::I32) == Doubles{INT32_MIN, 5});
  CHECK_THROWS_WITH(convert("<f8", Doubles{1, 1e300}, Scalar::F32),
                    "a.npy: holds f64 [2], but input %x is f32 [2]: item [2], 1e+300, does not fit f32");
  CHECK_THROWS_WITH(convert("<i8", Longs{1LL << 31, 0}, Scalar::I32), Contains("2147483648, does not fit"));
  CHECK_THROWS_WITH(convert("<i8", Longs{INT64_MAX, 0}, Scalar::F64), Contains("does not fit f64"));
  CHECK_THROWS_WITH(convert("<u8", Longs{-1, 0}, Scalar::I64), Contains("does not fit i64"));
  CHECK_THROWS_WITH(convert("<f8", Doubles{1.5, 0}, Scalar::I64), Contains("1.5, does not fit"));
  CHECK_THROWS_WITH(convert("<f8", Doubles{0x1p63, 0}, Scalar::I64), Contains("does not fit"));
  CHECK_THROWS_WITH(decode("\1\2", "a.bin", {Scalar::Bool, {2}}), Contains("item [2], 2, does not fit bool"));
}

TEST_CASE("a wrong binary file is refused with its cause") {
  const std::string items = rawBytes(Doubles(6));
  CHECK_THROWS_WITH(fromNpy(npy("<f8", "(3, 2)", items), kMatrix),
                    "a.npy: holds f64 [3 2], but input %x is f64 [2 3]");
  CHECK_THROWS_WITH(fromNpy(npy("<c8", "(2, 3)", items), kMatrix), Contains("NumPy's type '<c8'"));
  CHECK_THROWS_WITH(fromNpy(npy("<f8", "(2, -3)", items), kMatrix), Contains("no valid 'shape'"));
  CHECK_THROWS_WITH(fromNpy(npy("<f8", "(2, 3)", items, false, 4), kMatrix), Contains("version 4"));
  CHECK_THROWS_WITH(fromNpy("1 2 3 4 5 6", kMatrix), Contains("does not begin as a .npy file does"));
  CHECK_THROWS_WITH(decode(items + "x", "a.bin", kMatrix),
                    "a.bin: has 49 bytes of items, but f64 [2 3] for input %x takes 48");
  CHECK_THROWS_WITH(decode("XTLARR01" + rawBytes(Longs{7}), "a", kMatrix), Contains("type byte is 7"));
  for (const std::string& whole :
       {npy("<f8", "(2, 3)", items), "XTLARR01" + rawBytes(Longs{0x202, 2, 3}) + items}) {
    CHECK(fromNpy(whole, kMatrix) == Doubles(6));
    for (size_t size = 0; size < whole.size(); ++size)
      CHECK_THROWS_AS(fromNpy(whole.substr(0, size), kMatrix), Error);
  }
}

TEST_CASE("text is read as people save it") {
  const std::string text =
      GENERATE("1 2 3\n4 5 6.5\n",
               "\xef\xbb\xbf"
               "1,2,3\r\n4,5,6.5",
               "1\t2\t3\r4\t5\t6.5\r", "\n\n 1, 2, 3\n,,\n\n4, 5, 6.5 \n\n",
               "a,col 2,\"c, d\"\n1,2,3\n4,5,6.5", "Results of 2024\n\nx y z\n1 2 3\n4 5 6.5",
               "# note\n1;2;3 # one\n4;5;6.5", "\"1\",\"2\",\"3\"\n\"4\",\"5\",\"6.5\"", "1\n2\n3\n4\n5\n6.5",
               "1,2,\n3,4,5,\n6.5,", "1,2 3\n4,5,6.5", "+1. 2e0 .3E1 4 5 65e-1");
  CAPTURE(text);
  CHECK(fromText(text) == Doubles{1, 2, 3, 4, 5, 6.5});
}

TEST_CASE("the names and labels that pandas and R write are no items") {
  const std::string text = GENERATE("0,1,2\n1,2,3\n4,5,6.5\n", "0\t1\t2\r\n1\t2\t3\r\n\r\n4\t5\t6.5",
                                    "0\n1.0\n2.0\n3.0\n4.0\n5.0\n6.5", ",0,1,2\n0,1,2,3\n1,4,5,6.5",
                                    "\t0\t1\t2\n0\t1\t2\t3\n1\t4\t5\t6.5", ";a;b;c\n7;1;2;3\n9;4;5;6.5",
                                    ",0\n0,1\n1,2\n2,3\n3,4\n4,5\n5,6.5",
                                    R"("","a,b",c,d)"
                                    "\n"
                                    R"("x, y",1,2,3)"
                                    "\n2024-01-02 10:00,4,5,6.5",
                                    ",Title,\n1,2,3\n4,5,6.5", "\tx\ty\tz\n\t1\t2\t3\n\t4\t5\t6.5");
  CAPTURE(text);
  CHECK(fromText(text) == Doubles{1, 2, 3, 4, 5, 6.5});
}

TEST_CASE("a first row that counts from 0 is items if the input needs it") {
  CHECK(fromText("0,1,2\n3,4,5") == Doubles{0, 1, 2, 3, 4, 5});
  CHECK(fromText("\t0\t1\t2\n\t3\t4\t5") == Doubles{0, 1, 2, 3, 4, 5});
  CHECK(fromText("0,1,2\nTrue,False,True", {Scalar::Bool, {1, 3}}) == Doubles{1, 0, 1});
  CHECK_THROWS_WITH(fromText("0,1\n3,4", {Scalar::F64, {2}}), Contains("a comma seems"));
}

TEST_CASE("text has the items of each type") {
  CHECK(fromText("true FALSE 1 0", {Scalar::Bool, {4}}) == Doubles{1, 0, 1, 0});
  CHECK(fromText("-Infinity 1e-9999 5e-324", {Scalar::F64, {3}}) == Doubles{-HUGE_VAL, 0, 5e-324});
  CHECK(std::isnan(fromText("NaN", {Scalar::F32, {}})[0]));
  CHECK(itemsOf<int64_t>(readBinding("9223372036854775807,3.000e+00", {Scalar::I64, {2}}, "x")) ==
        Longs{INT64_MAX, 3});
  for (const auto& [cell, scalar] :
       std::vector<std::pair<std::string, Scalar>>{{"1e400", Scalar::F64},
                                                   {"1e39", Scalar::F32},
                                                   {"2147483648", Scalar::I32},
                                                   {"9223372036854775808", Scalar::I64},
                                                   {"9007199254740993.0", Scalar::I64},
                                                   {"1.5", Scalar::I64},
                                                   {"2", Scalar::Bool}})
    CHECK_THROWS_WITH(fromText("\n" + cell, {scalar, {}}),
                      Contains("a.csv:2: '" + cell + "' does not fit input %x"));
}

TEST_CASE("text that could be misread is refused at its line") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"1,2,3\n4,,6", "a.csv:2: a cell is empty"},
      {"1,2,3\n,5,6", "a.csv:2: a cell is empty"},
      {"1,2,\r\n4,5,6", "a.csv:1: a cell is empty"},
      {"1\t2\t3\n4\t\t6", "a.csv:2: a cell is empty"},
      {"1\t2\t3\n\t5\t6", "a.csv:2: a cell is empty"},
      {"x\n1\n2\n\n4\n5\n6\n", "a.csv:4: a cell is empty"},
      {"x\n\"\"\n2\n3\n4\n5\n6\n", "a.csv:2: a cell is empty"},
      {"1\n\"\"\n3\n4\n5\n6\n", "a.csv:2: a cell is empty"},
      {"1\t2\t1,234.5\n4\t5\t6", "a.csv:1: a comma seems"},
      {"0\n1\n2\n3\n4\n5\n6", "if line 1 names the columns"},
      {"0\n0.5\n1\n1.5\n2\n2.5\n3", "if line 1 names the columns"},
      {"a,b,c\n0,1,2\n1,2,3\n4,5,6", "if line 2 names the columns"},
      {"0,1\n1,4\n2,5\n3,6", "a.csv:2: has 3 rows of 2"},
      {",a,b\n0,1,2\n1,3,4", "has 4 items"},
      {",0,1\n0,1,2\n1,3,4", "the first column, which has no name, as the rows' labels"},
      {",0,1,2\n0,1,2,3\n1,,5,6", "a.csv:3: a cell is empty"},
      {",0\n0,1\n1,\n2,3", "a.csv:3: a cell is empty"},
      {"1,2,3\n1,2,3\n4,5,6", "if line 1 names the columns, begin it with '# '"},
      {"x\nn/a\n2\n3\n4\n5\n6", "line 2 was read as a heading: 'n/a'"},
      {"1 2 3\n4 5 nan(6)", "a.csv:2: 'nan(6)' is not a number"},
      {"1;2;3\n4,5;5;6", "a.csv:2: a comma seems to stand inside a number"},
      {"1,5 2,5 3,5", "a.csv:1: a comma seems"},
      {"1\n2,5\n3\n4\n5\n6", "a.csv:2: a comma seems"},
      {"1,2,3\n4,\"5,5\",6", "a.csv:2: a comma seems"},
      {"1 4\n2 5\n3 6", "a.csv:1: has 3 rows of 2, but input %x is f64 [2 3]: the table is turned round"},
      {"1 2 3\n4 n/a 6", "a.csv:2: 'n/a' is not a number"},
      {"1,2,3\n4,5,6\n#N/A,8,9", "a.csv:3: '#N/A' is not a number"},
      {"1x 2 3\n4 5 6", "a.csv:1: '1x' is not a number"},
      {"1 2 3\n4 5",
       "has 5 items, but input %x is f64 [2 3] and takes 6; line 2 has 2 where the first row has 3"},
      {"x y\n", "line 1 was read as a heading"},
      {{'1', '\0'}, "is not UTF-8 text"},
      {{'\xff', '\xfe', '\n', '\0', '1'}, "a.csv:2: the file begins as UTF-16, but"},
  }));
  CAPTURE(text);
  CHECK_THROWS_WITH(fromText(text), Contains(cause));
}

TEST_CASE("an integer's point may not be taken for one that groups digits") {
  const Type pair{Scalar::I32, {2}};
  CHECK(fromText("12.000\n3.000", pair) == Doubles{12, 3});
  CHECK(fromText("12\n3.0", pair) == Doubles{12, 3});
  CHECK_THROWS_WITH(fromText("12\n3.000", pair), Contains("a.csv:2: a point seems to group digits"));
}

TEST_CASE("a short text for a huge input is refused without allocating for it") {
  CHECK_THROWS_WITH(fromText("1", {Scalar::F64, {1LL << 50}}), Contains("has 1 item,"));
}

TEST_CASE("a binding is a list or a file") {
  CHECK(itemsOf<double>(readBinding("-1,2", {Scalar::F32, {2}}, "x")) == Doubles{-1, 2});
  CHECK(itemsOf<double>(readBinding(" 1.5, -2,\t+3\r\n", {Scalar::F64, {3}}, "x")) == Doubles{1.5, -2, 3});
  CHECK_THROWS_WITH(readBinding("1,,3", {Scalar::F64, {2}}, "x"), Contains("a cell is empty"));
  CHECK_THROWS_WITH(readBinding("1,5 2,5", {Scalar::F64, {4}}, "x"), Contains("a comma seems"));
  CHECK(readBinding("", {Scalar::F32, {0}}, "x").type().count() == 0);
  CHECK_THROWS_WITH(readBinding("1,o", kMatrix, "x"), "the list for %x: 'o' is not a number");
  CHECK_THROWS_WITH(readBinding("@1", kMatrix, "x"), Contains("cannot read 1:"));
  CHECK_THROWS_WITH(readBinding("1.bin", kMatrix, "x"), Contains("cannot read 1.bin:"));
}

}  // namespace xirrt::test
