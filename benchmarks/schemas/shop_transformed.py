from typing import Any


def shape(product: dict[str, Any]) -> dict[str, Any]:
    stars = [review["stars"] for review in product["reviews"]]
    return {
        "id": product["id"],
        "title": product["name"],
        "description": product["description"],
        "price": product["price"],
        "is_dear": product["price"] > 100,
        "brand": product["brand"] and product["brand"]["name"],
        "rating": {"count": len(stars), "best": max(stars, default=None)},
        "images": [image["path"] for image in product["images"]],
        "categories": [category["name"] for category in product["categories"]],
    }
