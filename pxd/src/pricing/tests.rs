use super::*;

const SATURDAY: &str = "2027-01-09T02:00:00Z";
const MONDAY_PEAK: &str = "2027-01-11T02:00:00Z";
const MILLIONS: Tokens = Tokens { hit: 1_000_000, miss: 1_000_000, output: 1_000_000 };

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn dollars(price: Price) -> [f64; 3] {
    [price.hit, price.miss, price.output].map(f64::from)
}

fn setting(model: &str, miss: f64, more: &str) -> PriceSetting {
    toml::from_str(&format!("model = '{model}'\nhit = 0\nmiss = {miss}\noutput = 1\n{more}")).unwrap()
}

#[test]
fn peak_is_double_and_an_alias_costs_the_same() {
    let price = |model, when| Prices::default().price(model, at(when)).map(dollars);
    assert_eq!(price("deepseek-flash", SATURDAY), Some([0.003, 0.15, 0.6]));
    assert_eq!(price("deepseek-v4-flash", MONDAY_PEAK), Some([0.006, 0.3, 1.2]));
    assert_eq!(price("deepseek-v4-pro", SATURDAY), Some([0.022, 0.66, 1.98]));
    assert_eq!(price("deepseek-chat", SATURDAY), None);
}

#[test]
fn peak_is_working_hours_in_china_from_any_time_zone() {
    let prices = Prices::new(&[], &[jiff::civil::date(2027, 1, 12)]);
    for (when, band) in [
        ("2027-01-11T00:59:59Z", Band::OffPeak),
        ("2027-01-11T01:00:00Z", Band::Peak),
        ("2027-01-11T04:00:00Z", Band::OffPeak),
        ("2027-01-11T09:59:59Z", Band::Peak),
        ("2027-01-11T10:00:00Z", Band::OffPeak),
        ("2027-01-10T18:00:00-08:00", Band::Peak),
        ("2027-01-08T18:00:00-08:00", Band::OffPeak),
        ("2027-01-12T02:00:00Z", Band::OffPeak),
        ("2027-10-07T02:00:00Z", Band::OffPeak),
        ("2027-10-08T02:00:00Z", Band::Peak),
    ] {
        assert_eq!(prices.band(at(when)), band, "{when}");
    }
}

#[test]
fn the_next_change_skips_weekends_and_holidays() {
    for (from, to) in [
        ("2027-01-11T01:00:00Z", "2027-01-11T04:00:00Z"),
        ("2027-01-11T05:59:59.9Z", "2027-01-11T06:00:00Z"),
        ("2027-01-08T10:00:00Z", "2027-01-11T01:00:00Z"),
        ("2027-02-04T12:30:00Z", "2027-02-15T01:00:00Z"),
    ] {
        assert_eq!(Prices::default().next_change(at(from)), at(to));
    }
}

#[test]
fn the_newest_override_in_force_wins() {
    let overrides =
        [setting("deepseek-flash", 9.0, "from = '2027-03-01'"), setting("deepseek-v4-flash", 5.0, "from = 2027-02-01")];
    let prices = Prices::new(&overrides, &[]);
    let miss = |when| dollars(prices.price("deepseek-flash", at(when)).unwrap())[1];
    assert_eq!(["2027-01-31T23:59:59Z", "2027-02-01T00:00:00Z", "2027-03-01T02:00:00Z"].map(miss), [0.15, 5.0, 9.0]);
    assert_eq!(prices.cny("deepseek-flash", at("2027-03-01T00:00:00Z"), MILLIONS), None);
}

#[test]
fn a_price_belongs_to_an_endpoint_and_a_model() {
    let own = setting("deepseek-flash", 4.0, "endpoint = 'https://shop.example/api/'");
    let miss = |overrides: &[PriceSetting], url| {
        let price = Prices::new(overrides, &[]).at_endpoint(url).price("deepseek-flash", at(SATURDAY));
        price.map(|price| dollars(price)[1])
    };
    let urls = [
        "https://api.deepseek.com/v1",
        "https://shop.example/api/v1",
        "https://shop.example/api2",
        "https://b.example",
    ];
    assert_eq!(urls.map(|url| miss(std::slice::from_ref(&own), url)), [Some(0.15), Some(4.0), None, None]);
    let both = [own, setting("deepseek-flash", 9.0, "from = 2027-01-01")];
    assert_eq!(urls.map(|url| miss(&both, url)), [9.0, 4.0, 9.0, 9.0].map(Some));
    assert_eq!(dollars(Prices::default().at_endpoint(urls[3]).dearest(at(SATURDAY))), [0.022, 0.66, 1.98]);
}

#[test]
fn the_dearest_price_takes_the_highest_of_each_kind() {
    let prices = Prices::new(&[setting("local", 3.0, "")], &[]);
    assert_eq!(dollars(prices.dearest(at(MONDAY_PEAK))), [0.044, 3.0, 3.96]);
}

#[test]
fn costs_are_exact_in_both_currencies() {
    let prices = Prices::default();
    let flash = prices.price("deepseek-flash", at(SATURDAY)).unwrap();
    assert_eq!(cost(flash, Tokens { hit: 1, miss: 10, output: 100 }).nanos(), 3 + 1_500 + 60_000);
    assert_eq!(cost(flash, Tokens { hit: u64::MAX, miss: u64::MAX, output: 0 }).nanos(), u64::MAX);
    assert_eq!(prices.cny("deepseek-v4-pro", at(MONDAY_PEAK), MILLIONS), Some(36.3));
}

#[test]
fn a_senseless_setting_is_refused() {
    for (line, complaint) in [
        ("from = 'soon'", "not a date"),
        ("peak_factor = -1", "above zero"),
        ("mis = 1", "mis"),
        ("endpoint = 'shop:80'", "must be a URL"),
    ] {
        let text = format!("model = 'm'\nhit = 0\nmiss = 0\noutput = 0\n{line}");
        assert!(toml::from_str::<PriceSetting>(&text).unwrap_err().message().contains(complaint), "{line}");
    }
}
