// record_own_curriculum FOLDER writes the stored run whose environment and agent are a user's own.
#include "0.1/own_lesson.h"

int main(int count, char** arguments) {
  if (count != 2) return 2;
  OwnLesson own;
  pb::train(own.curriculum, {.steps = OwnLesson::kStoredSteps, .out = arguments[1], .report = false});
}
