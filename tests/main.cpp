#define BOOST_TEST_MODULE itc
#include <boost/test/unit_test.hpp>
