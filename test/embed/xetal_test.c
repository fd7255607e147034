/* The gpu extension, called as its facade and the accelerate macro call it. */
#include <pthread.h>
#include <sys/stat.h>

#include "xetal_host.h"

static const double kMatrix[] = {1, 2, 3, 4, 5, 6};

static void save(const char* path, const char* contents) {
  FILE* file = fopen(path, "w");
  CHECK(file && fputs(contents, file) >= 0 && fclose(file) == 0);
}

static const double* floatsOf(Value value) {
  CHECK(value.tag == kArray && value.array->dtype == kFloats);
  return value.array->data.data;
}

static void* nothingIsLoaded(void* unused) {
  REFUSED(kFailure, "no program is loaded", "run", whole(-1));
  REFUSED(kInvalidArgument, "no program is loaded", "bind", whole(1), real(1));
  REFUSED(kInvalidArgument, "nothing has run yet", "explain", whole(0));
  return unused;
}

static void programsRun(int device) {
  const char* program =
      "%a = input f32 [2 3]\n%n = input i64 []\n%sums = reduce add %a axis=2\n%m = map neg %n\n"
      "%big = map gt %a %a\noutput %sums\noutput %m\noutput %big\n";
  const int64_t huge = ((int64_t)1 << 62) + 1;
  CHECK(CALL("load", text(program)).whole == 2);
  CHECK(CALL("bind", whole(1), ARRAY(kFloats, kMatrix, 2, 3)).whole == 1);
  REFUSED(kFailure, "input %n is not bound", "run", whole(device));
  CALL("bind", real(2), whole(huge));
  CHECK(CALL("run", whole(device)).whole == 3);
  const double* sums = floatsOf(CALL("output", whole(1)));
  CHECK(sums[0] == 6 && sums[1] == 15);
  const Value negated = CALL("output", whole(2)), mask = CALL("output", whole(3));
  CHECK(negated.tag == kInt && negated.whole == -huge);
  CHECK(mask.array->dtype == kBools && mask.array->rank == 2 && mask.array->shape[1] == 3);

  save("a.txt", "1 1 1\n2 2 2\n");
  CALL("bind_file", whole(1), text("a.txt"));
  CHECK(floatsOf(CALL("output", whole(1)))[1] == 15);
  CALL("rerun", whole(device));
  CHECK(floatsOf(CALL("output", whole(1)))[1] == 6 && CALL("output", whole(2)).whole == -huge);
  CALL("explain", whole(0));
  CONTAINS(said, "%sums");
  CALL("kernel", whole(0));
  CONTAINS(said, "k0_");
}

static void mistakesAreCodes(void) {
  REFUSED(kInvalidArgument, "is f32 [2 3], but the array is f64 [3 2]", "bind", whole(1),
          ARRAY(kFloats, kMatrix, 3, 2));
  REFUSED(kInvalidArgument, "0.5, does not fit i64", "bind", whole(2), real(0.5));
  REFUSED(kInvalidArgument, "there is no input 3", "bind", whole(3), real(1));
  REFUSED(kInvalidArgument, "there is no output 0", "output", whole(0));
  REFUSED(kInvalidArgument, "must be text", "load", whole(1));
  REFUSED(kInvalidArgument, "1:6: error", "load", text("%x = inptu"));
  REFUSED(kInvalidArgument, "cannot read absent", "bind_file", whole(1), text("absent"));
  REFUSED(kInvalidArgument, "did you mean `float`", "schedule", text("flaot = 1"));
  REFUSED(kFailure, "no device opencl:99", "run", whole(99));
}

static void aScheduleNarrows(void) {
  const uint32_t program[] = U"%x = input f64 [] # é\noutput %x\n ";
  const size_t length = sizeof program / sizeof *program - 1;
  CALL("load", (Value){kArray, .array = &(View){kChars, 1, &length, {program, 4 * length}}});
  CALL("bind", whole(1), real(0.1));
  CALL("schedule", text("float = \"f32\""));
  CALL("run", whole(0));
  CHECK(CALL("output", whole(1)).real == (double)0.1f);
  CALL("schedule", text(""));
  CALL("rerun", whole(0));
  CHECK(CALL("output", whole(1)).real == 0.1);
}

static void theMacroRuns(int device) {
  mkdir("scripts", 0777);
  save("scripts/Twice.xtl", "l:t_wice := { x -> x + x }\n");
  save("scripts/main.xtl", "\"gp:\" u_se< \"Gpu\"\n# \"p:\" u_se< \"Old\"\n\"p:\" u_se< \"Twice\"; 1 + 1\n");
  const char* function = "{ i x -> p:t_wice i s_elect x }";
  const int64_t rows[] = {2, 1, 2};
  for (size_t columns = 3; columns > 0; columns /= 2) {
    CHECK(CALL("lower", text(function), text("scripts/main.xtl|int float")).whole == 2);
    CALL("bind", whole(1), ARRAY(kInts, rows, 3));
    CALL("bind", whole(2), ARRAY(kFloats, kMatrix, 6 / columns, columns));
    CHECK(CALL("run", whole(device)).whole == 1);
    CHECK(floatsOf(CALL("output", whole(1)))[0] == 2 * kMatrix[columns]);
  }
  CALL("bind", whole(1), ARRAY(kInts, ((int64_t[]){1, 1, 7}), 3));
  REFUSED(kFailure, "index 7 is outside", "rerun", whole(device));
  REFUSED(kInvalidArgument, "`float` or `int` for each of `i x`", "lower", text(function),
          text("main.xtl|int"));
  REFUSED(kInvalidArgument, "must name the arrays", "lower", text("{ _r }"), text(""));
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  loadExtension(argv[1]);
  CHECK(spells(extension->name, "gpu") && extension->count == 11);
  CALL("devices", whole(0));
  CONTAINS(said, "opencl:0  ");
  programsRun(-1);
  programsRun(0);
  pthread_t other;
  CHECK(pthread_create(&other, NULL, nothingIsLoaded, NULL) == 0 && pthread_join(other, NULL) == 0);
  mistakesAreCodes();
  aScheduleNarrows();
  theMacroRuns(-1);
  theMacroRuns(0);
}
