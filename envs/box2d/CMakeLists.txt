# pullback::walker is BipedalWalker-v3 and StumpTracks. A program that does not link it carries none of Box2D.
option(PULLBACK_WALKER "Build BipedalWalker-v3 and StumpTracks if Box2D is found" ${PROJECT_IS_TOP_LEVEL})

if(PULLBACK_WALKER)
  find_package(box2d 2.4...<3 CONFIG QUIET)
endif()

if(PULLBACK_WALKER AND box2d_FOUND)
  pullback_layer(walker OWN_LIBRARY ABOVE envs USES box2d::box2d SOURCES bipedal_walker.cpp course.cpp drawing.cpp stump_course.cpp world.cpp)
  set(PULLBACK_HAS_WALKER ON PARENT_SCOPE)
else()
  pullback_layer(walker OWN_LIBRARY ABOVE envs SOURCES absent.cpp)
endif()
