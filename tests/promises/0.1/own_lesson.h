#pragma once

#include "aim.h"
#include "own_ddpg.h"

/// SPDL's teacher leads a student of the user's own from goals near -0.5 to those near 0.5.
struct OwnLesson {
  static constexpr int64_t kStoredSteps = 400;  ///< Those of stored/own_lesson, which ends in mid-episode

  pb::Envs envs = pb::envs([] { return Aim{}; }, 4, {.seed = 1});
  OwnDdpg student{envs.spec()};
  pb::SelfPacedTeacher teacher{{{-1}, {1}},
                               {.initial = {.mean = {-0.5}, .variance = {0.1}},
                                .target = {.mean = {0.5}, .variance = {0.01}},
                                .update_frequency = 100,
                                .update_offset = 100,
                                .alpha = {.offset = 2, .percentage = 1}}};
  pb::Curriculum curriculum{student, envs, teacher};
};
