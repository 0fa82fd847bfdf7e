#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/ranks/message.h>
#include <pullback/engine/shards.h>
#include <pullback/tests/ranks/on_ranks.h>

namespace pullback::test {
namespace {

using Words = std::vector<std::string>;

TEST(Shares, CoverEveryItemOnceAndEvenly) {
  for (int64_t items = 0; items < 30; ++items) {
    for (int64_t parts = 1; parts < 30; ++parts) {
      int64_t end = 0;
      for (int64_t part = 0; part < parts; ++part) {
        const Share share = Share::of(items, part, parts);
        ASSERT_EQ(share.first, std::exchange(end, share.end));
        ASSERT_LT(std::abs(share.size() * parts - items), parts);
      }
      ASSERT_EQ(end, items);
    }
  }
}

TEST(Ranks, GatherInTheirOrder) {
  on_ranks(3, [](const Ranks& ranks) {
    EXPECT_EQ(ranks.gather([&] { return std::string(ranks.rank(), '\0'); }),
              (Words{"", {'\0'}, {'\0', '\0'}}));
    EXPECT_EQ(from_first(ranks, [&] { return text("from ", ranks.rank()); }), "from 0");
    EXPECT_TRUE(ranks.any(ranks.rank() == 2));
    EXPECT_FALSE(ranks.any(false));
    EXPECT_EQ(take_traffic(ranks).exchanges, 4);
    const auto [index, count] = place_among_users(ranks, ranks.rank() == 1 ? "one" : "another");
    EXPECT_EQ(index, ranks.rank() / 2);
    EXPECT_EQ(count, ranks.rank() == 1 ? 1 : 2);
  });
}

TEST(Ranks, AllThrowWhatOneThrewWhereverItWas) {
  on_ranks(3, [](const Ranks& ranks) {
    const auto fail_on_1 = [&] {
      if (ranks.rank() == 1) fail<NonFiniteError>("bad luck");
      return std::string();
    };
    const auto exchange = [&] { ranks.any(false); };
    const std::vector<std::function<void()>> works{
        [&] { ranks.gather(fail_on_1); },
        [&] { ranks.together(fail_on_1); },
        [&] { ranks.together([&] { exchange(), fail_on_1(), exchange(), exchange(); }); },
        [&] { ranks.together([&] { fail_on_1(), ranks.together(exchange); }); },
        [&] { ranks.together([&] { ranks.together(fail_on_1), exchange(); }); },
        [&] { ranks.together([&] {
                fail_on_1(), subgroup(ranks, {0, 3});
              }); },
        // Swallowing another rank's error only puts it off.
        [&] { ranks.together([&] { fail_on_1(), static_cast<void>(throws(exchange, {})), exchange(); }); },
    };
    for (const auto& work : works) {
      EXPECT_TRUE(throws<NonFiniteError>(work, {ranks.rank() == 1 ? "bad luck" : "on rank 1: bad luck"}));
      EXPECT_TRUE(ranks.any(ranks.rank() == 2));  // They are in step again.
    }
  });
}

TEST(Ranks, HearOfAnExceptionThatHasNoWordsOfItsOwn) {
  struct Strange {};
  on_ranks(2, [](const Ranks& ranks) {
    const auto expect_passed_on = [&]<class Exception>(const Exception& exception, const char* words) {
      const auto work = [&] {
        if (!ranks.is_first()) throw Exception(exception);
      };
      if (ranks.is_first()) {
        EXPECT_TRUE(throws([&] { ranks.together(work); }, {words}));
      } else {
        EXPECT_THROW(ranks.together(work), Exception);
      }
    };
    expect_passed_on(std::bad_alloc(), "on rank 1: out of memory");
    expect_passed_on(Strange(), "on rank 1: an exception of an unknown type");
  });
}

TEST(Ranks, OneThatFinishesEarlyIsAnError) {
  on_ranks(2, [](const Ranks& ranks) {
    const auto uneven = [&] {
      if (ranks.is_first()) ranks.any(false);
    };
    EXPECT_TRUE(throws([&] { ranks.together(uneven); }, {"rank 1 has finished while others go on"}));
  });
}

TEST(Ranks, NameTheFirstLineInWhichTheyDiffer) {
  on_ranks(3, [](const Ranks& ranks) {
    const auto with_last = [&](const char* usual, const char* last) {
      return [=] { require_same(ranks, "taste", ranks.rank() == 2 ? last : usual); };
    };
    with_last("a\nb", "a\nb")();
    EXPECT_TRUE(throws<InputError>(with_last("a\nb = 1\nc", "a\nb = 12\nd"),
                                   {"differ in taste: rank 0 has 'b = 1', but rank 2 has 'b = 12'"}));
    EXPECT_TRUE(throws<InputError>(with_last("x", "y"), {"'x'", "'y'"}));
    EXPECT_TRUE(throws<InputError>(with_last("a", "a\nb"), {"has nothing", "has 'b'"}));
  });
}

TEST(Ranks, GroupsExchangeApartAndKeepTheirNumbersInMessages) {
  on_ranks(3, [](const Ranks& ranks) {
    const Ranks group = subgroup(ranks, ranks.is_first() ? Share{0, 1} : Share{1, 3});
    EXPECT_EQ(group.gather([&] { return text(ranks.rank()); }),
              ranks.is_first() ? Words{"0"} : (Words{"1", "2"}));
    const auto fail_on_2 = [&] {
      if (ranks.rank() == 2) fail("bad luck");
    };
    EXPECT_TRUE(throws([&] { ranks.together([&] { group.together(fail_on_2); }); },
                       {ranks.rank() == 2 ? "bad luck" : "on rank 2: bad luck"}));
  });
}

TEST(Messages, CarryTensorsExactlyAndRefuseToEndEarly) {
  const Tensors sent{{"empty", zeros({2, 0})},
                     {"flags", tensor({1, 0}) > 0},
                     {"long", tensor(INT64_MAX)},
                     {"real", tensor({-0.0, 0.1, 1e300, 4.0}, {2, 2})}};
  MessageWriter write;
  write(sent);
  const std::string bytes = write.take();
  Tensors received;
  MessageReader read(bytes);
  read(received);
  EXPECT_TRUE(read.is_at_end());
  ASSERT_EQ(received.names(), sent.names());
  for (const auto& [name, value] : sent) EXPECT_TRUE(same_bits(received[name], value)) << name;
  for (size_t length = 0; length < bytes.size(); ++length) {
    received = {};
    EXPECT_TRUE(throws([&] { MessageReader(bytes.substr(0, length))(received); }, {"ends early"}));
  }
}

TEST(Shards, AreEachComputedOnceAndEveryRankGetsTheirMeanInOrder) {
  // In float32, these add up to 3 only from left to right.
  const std::vector<float> terms{1, 0x1p25F, -0x1p25F, 1, 1, 0, 1};
  for (const auto& [count, total] : {std::pair{1, 1.0F}, {3, 0.0F}, {7, 3.0F}}) {
    std::vector<int> runs(count);
    on_ranks(3, [&, shards = count, sum = total](const Ranks& ranks) {
      ThreadPool threads(2);
      const Tensors means = mean_over_shards({&threads, ranks}, shards, [&](int64_t shard, size_t) {
        ++runs[shard];
        return Tensors{{"all", tensor(terms[shard])}, {text("own", shard), tensor(5.0F)}};
      });
      EXPECT_FLOAT_EQ(means["all"].item(), sum / shards);
      EXPECT_EQ(means[text("own", shards - 1)].item(), 5);
    });
    EXPECT_EQ(runs, std::vector(count, 1));
  }
}

}  // namespace
}  // namespace pullback::test
